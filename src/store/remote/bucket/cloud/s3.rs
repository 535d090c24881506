//! Amazon S3, and the services that speak its protocol.

use std::sync::{Mutex, MutexGuard};

use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, EMPTY_STRING_SHA256, EnvCredentialProvider, IMDSv2CredentialProvider,
    ProcessCredentialProvider, Profile, ProfileCredentialProvider, RequestSigner,
    SSOCredentialProvider,
};
use reqsign_core::Context;
use ureq::http::Request;
use url::{Position, Url};

use super::{Cloud, Page, Parameter, Target, aws_profile, bucket_under, is_region, list_objects};
use crate::error::{Error, Result};
use crate::store::remote::bucket::credentials::{Credentials, Identity, Source};
use crate::store::remote::bucket::variables::Variables;
use crate::store::remote::fault::Fault;

/// Where to ask first if no region is set. Its answer names the right one.
const DEFAULT_REGION: &str = "us-east-1";

const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
const SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";
const WEB_IDENTITY: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";

const HOW_TO_SIGN_IN: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, \
                              or run `aws configure`";

pub(super) struct S3 {
    bucket: String,
    /// The bucket's URL at another endpoint than Amazon's, where it is the same in every region.
    custom_url: Option<String>,
    endpoint_setting: Option<&'static str>,
    region: Mutex<String>,
    pays_for_requests: bool,
    credentials: Credentials<Credential>,
}

impl S3 {
    pub fn new(bucket: &str, variables: &Variables, context: Context) -> Result<Self> {
        let profile = aws_profile::load(variables, &context)?;
        let region = profile.region().unwrap_or(DEFAULT_REGION);
        if !is_region(region) {
            let advice = "set AWS_REGION to a name such as eu-west-1";
            return Err(Error::usage("the AWS region is not valid", advice));
        }
        let endpoint = aws_profile::endpoint(&profile, variables, &context)?;
        let sources = sources(&profile, variables, &context);
        Ok(Self {
            bucket: bucket.to_owned(),
            endpoint_setting: endpoint.as_ref().map(|endpoint| endpoint.setting),
            custom_url: endpoint.map(|endpoint| custom_url(&endpoint.url, bucket, &profile)),
            region: Mutex::new(region.to_owned()),
            pays_for_requests: variables.get("AWS_REQUEST_PAYER") == Some("requester"),
            credentials: Credentials::find(sources, variables, context)?,
        })
    }

    fn region(&self) -> MutexGuard<'_, String> {
        self.region.lock().expect("no fetcher panics")
    }
}

impl Cloud for S3 {
    fn signed_request(&self, target: &Target) -> Result<Request<()>, Fault> {
        let region = self.region().clone();
        let mut request = match &self.custom_url {
            Some(url) => target.request_to(url),
            None => target.request_to(&amazon_url(&self.bucket, &region)),
        };
        request = request.header("x-amz-content-sha256", EMPTY_STRING_SHA256);
        if self.pays_for_requests {
            request = request.header("x-amz-request-payer", "requester");
        }
        self.credentials
            .sign(request, &RequestSigner::new("s3", &region))
    }

    fn page_query<'a>(&self, prefix: &'a str, token: Option<&'a str>) -> Vec<Parameter<'a>> {
        let mut query = list_objects::query(prefix, token);
        // A key may hold characters that XML cannot.
        query.push(("encoding-type", "url"));
        query
    }

    fn parse_page(&self, xml: &str) -> Option<Page> {
        list_objects::parse(xml)
    }

    fn endpoint_setting(&self) -> Option<&'static str> {
        self.endpoint_setting
    }

    fn identity(&self) -> Identity {
        self.credentials.identity(HOW_TO_SIGN_IN)
    }

    fn move_to(&self, region: &str) {
        *self.region() = region.to_owned();
    }
}

/// In the order of AWS's own tools.
fn sources(profile: &Profile, variables: &Variables, context: &Context) -> Vec<Source<Credential>> {
    let may_ask_instance =
        variables.allows_instance_metadata() && !variables.is_on("AWS_EC2_METADATA_DISABLED");
    let mut sources = vec![
        Source::new(KEY_ID, EnvCredentialProvider::new()).with_precondition(check_keys(variables)),
    ];
    if profile.get("role_arn").is_some() {
        // Only reqsign's whole chain follows a role to its source.
        let mut chain = DefaultCredentialProvider::builder();
        if !may_ask_instance {
            chain = chain.no_imds();
        }
        sources.push(Source::new("the AWS profile's role", chain.build()));
    }
    sources.extend([
        Source::new(
            WEB_IDENTITY,
            AssumeRoleWithWebIdentityCredentialProvider::default(),
        )
        .with_precondition(variables.check_complete(WEB_IDENTITY, &["AWS_ROLE_ARN"])),
        Source::new("`aws sso login`", SSOCredentialProvider::default()),
        Source::new("the AWS profile", ProfileCredentialProvider::new())
            .with_precondition(aws_profile::check_keys(profile, context)),
        Source::new(
            "the AWS profile's credential_process",
            ProcessCredentialProvider::new(),
        ),
        Source::new("the container's role", ECSCredentialProvider::default()),
    ]);
    if may_ask_instance {
        sources.push(
            Source::new("the instance's role", IMDSv2CredentialProvider::new()).ignoring_failure(),
        );
    }
    sources
}

/// Fails if the variables hold half of a pair of keys.
fn check_keys(variables: &Variables) -> Result<()> {
    variables.check_complete(KEY_ID, &[SECRET_KEY])?;
    variables.check_complete(SECRET_KEY, &[KEY_ID])
}

fn amazon_url(bucket: &str, region: &str) -> String {
    let domain = if region.starts_with("cn-") {
        "amazonaws.com.cn"
    } else {
        "amazonaws.com"
    };
    if fits_host_name(bucket) {
        format!("https://{bucket}.s3.{region}.{domain}")
    } else {
        format!("https://s3.{region}.{domain}/{bucket}")
    }
}

fn custom_url(endpoint: &Url, bucket: &str, profile: &Profile) -> String {
    if aws_profile::s3_setting(profile, "addressing_style") != Some("virtual") {
        return bucket_under(endpoint, bucket);
    }
    let host_and_path = endpoint[Position::BeforeHost..].trim_end_matches('/');
    format!("{}://{bucket}.{host_and_path}", endpoint.scheme())
}

/// Amazon's certificates cover one label before their own name, so a dot rules that out.
fn fits_host_name(bucket: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    bucket.bytes().all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amazon_has_the_bucket_in_the_host_where_it_fits() {
        assert_eq!(
            amazon_url("runs", "eu-west-1"),
            "https://runs.s3.eu-west-1.amazonaws.com"
        );
        assert_eq!(
            amazon_url("my.runs", "cn-north-1"),
            "https://s3.cn-north-1.amazonaws.com.cn/my.runs"
        );
    }

    #[test]
    fn the_instance_is_asked_only_while_no_switch_forbids_it() {
        let profile = aws_profile::load(&Variables::from([]), &Context::new()).unwrap();
        let asks_instance = |variables| {
            sources(&profile, &variables, &Context::new())
                .iter()
                .any(|source| source.name.contains("instance"))
        };

        assert!(asks_instance(Variables::from([])));
        for switch in ["STDIFF_NO_INSTANCE_METADATA", "AWS_EC2_METADATA_DISABLED"] {
            assert!(!asks_instance(Variables::from([(switch, "true")])));
        }
    }
}
