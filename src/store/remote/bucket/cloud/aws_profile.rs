//! What AWS's variables and shared config files say of S3.

use pollster::block_on;
use reqsign_aws_v4::{Profile, SharedConfig};
use reqsign_core::Context;

use crate::error::{Error, Result};
use crate::store::remote::bucket::variables::{
    AWS_DEFAULT_PROFILE, AWS_PROFILE, Endpoint, Variables, parse_endpoint,
};

const KEY_ID: &str = "aws_access_key_id";
const SECRET_KEY: &str = "aws_secret_access_key";

/// A profile with none of these does not exist, as far as S3 goes.
const PROFILE_KEYS: [&str; 11] = [
    KEY_ID,
    SECRET_KEY,
    "credential_process",
    "endpoint_url",
    "output",
    "region",
    "role_arn",
    "s3",
    "services",
    "sso_session",
    "sso_start_url",
];

/// The profile that `AWS_PROFILE` selects. A mistyped name must not lead to another endpoint.
pub(super) fn load(variables: &Variables, context: &Context) -> Result<Profile> {
    let profile = block_on(SharedConfig::new().load(context)).map_err(|_| unreadable())?;
    let exists = PROFILE_KEYS.iter().any(|key| profile.get(key).is_some());
    if exists || profile.name() == "default" {
        return Ok(profile);
    }
    let variable = if variables.get(AWS_DEFAULT_PROFILE) == Some(profile.name()) {
        AWS_DEFAULT_PROFILE
    } else {
        AWS_PROFILE
    };
    Err(Error::usage(
        format!("{variable} names no profile in ~/.aws/config or ~/.aws/credentials"),
        "check its name with `aws configure list-profiles`",
    ))
}

/// Fails if the profile has half of a pair of keys. A pair has to be in one file.
pub(super) fn check_keys(profile: &Profile, context: &Context) -> Result<()> {
    let without_config_file = SharedConfig::new().with_config_file("");
    let in_credentials_file =
        block_on(without_config_file.load(context)).map_err(|_| unreadable())?;
    check_pair(&in_credentials_file)?;
    check_pair(profile)
}

fn check_pair(profile: &Profile) -> Result<()> {
    let has = |key| profile.get(key).is_some_and(|value| !value.is_empty());
    let cause = match (has(KEY_ID), has(SECRET_KEY)) {
        (true, false) => format!("the AWS profile has {KEY_ID}, but no {SECRET_KEY} beside it"),
        (false, true) => format!("the AWS profile has {SECRET_KEY}, but no {KEY_ID} beside it"),
        _ => return Ok(()),
    };
    Err(Error::usage(cause, "set both with `aws configure`"))
}

/// The endpoint that stands in for Amazon's, in the order of AWS's own tools.
pub(super) fn endpoint(
    profile: &Profile,
    variables: &Variables,
    context: &Context,
) -> Result<Option<Endpoint>> {
    if variables.is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS") {
        return Ok(None);
    }
    if let Some(endpoint) = variables.endpoint(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])? {
        return Ok(Some(endpoint));
    }
    let services = services_of(profile, variables, context)?;
    let text = services
        .as_ref()
        .and_then(|services| s3_setting(services, "endpoint_url"))
        .or(s3_setting(profile, "endpoint_url"))
        .or(profile.get("endpoint_url"));
    text.map(|text| parse_endpoint(text, "the AWS profile's endpoint_url"))
        .transpose()
}

/// A setting that is indented under `s3 =`.
pub(super) fn s3_setting<'a>(section: &'a Profile, name: &str) -> Option<&'a str> {
    let lines = section.get("s3")?.lines();
    let mut settings = lines.filter_map(|line| line.split_once('='));
    let (_, value) = settings.find(|(key, _)| key.trim() == name)?;
    Some(value.trim())
}

/// The `[services NAME]` section to which the profile refers.
fn services_of(
    profile: &Profile,
    variables: &Variables,
    context: &Context,
) -> Result<Option<Profile>> {
    let Some(name) = profile.get("services") else {
        return Ok(None);
    };
    // reqsign gives profiles alone. But in a credentials file, any section is the profile of its name.
    let config_file = variables.get("AWS_CONFIG_FILE").unwrap_or("~/.aws/config");
    let section = SharedConfig::new()
        .with_credentials_file(config_file)
        .with_profile(format!("services {name}"));
    let services = block_on(section.load(context)).map_err(|_| unreadable())?;
    Ok(Some(services))
}

fn unreadable() -> Error {
    Error::usage(
        "AWS's config file or credentials file cannot be parsed",
        "check ~/.aws/config and ~/.aws/credentials with `aws configure list`",
    )
}
