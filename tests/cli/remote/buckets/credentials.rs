//! Where endpoints and credentials come from.

use serde_json::json;

use super::{SHARD, mirrored};
use crate::support::bucket::{Cloud, SECRET, has_credentials};
use crate::support::server::{Response, Server};
use crate::support::{TestDir, assert_contains, assert_lacks};

/// The body of a PKCS #8 file that was made for these tests, and opens nothing.
const RSA_KEY: &str = include_str!("throwaway_rsa_key.txt");

fn first_authorization(server: &Server) -> String {
    let requests = server.requests();
    requests[0].header("Authorization").unwrap().to_owned()
}

#[test]
fn anonymous_requests_read_a_public_bucket() {
    for cloud in Cloud::ALL {
        let (mut dir, mut bucket) = mirrored(cloud);
        bucket.is_public = true;
        let server = bucket.serve(&mut dir);
        dir.set_env("STDIFF_ANONYMOUS", "1");

        dir.run(&format!("m {}", cloud.address("m")))
            .assert_success();

        assert!(!server.requests().iter().any(has_credentials), "{cloud:?}");
    }
}

#[test]
fn anonymous_requests_to_a_private_bucket_say_so() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    bucket.serve(&mut dir);
    dir.set_env("STDIFF_ANONYMOUS", "1");

    dir.run("m s3://runs/m")
        .assert_refused(&["without credentials", "unset STDIFF_ANONYMOUS"]);
}

#[test]
fn an_endpoint_with_a_password_is_refused_and_not_shown() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    let server = bucket.serve(&mut dir);
    let endpoint = server.url.replace("//", &format!("//me:{SECRET}@"));
    dir.set_env("AWS_ENDPOINT_URL_S3", &endpoint);

    let outcome = dir.run("m s3://runs/m");

    let message = outcome.assert_refused(&["AWS_ENDPOINT_URL_S3"]).stderr;
    assert_lacks(&message, SECRET);
}

#[test]
fn a_session_token_and_the_consent_to_pay_are_signed() {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    let server = bucket.serve(&mut dir);
    dir.set_env("AWS_SESSION_TOKEN", "session");
    dir.set_env("AWS_REQUEST_PAYER", "requester");

    dir.run("m s3://runs/m").assert_success();

    let signed_headers = "x-amz-request-payer;x-amz-security-token";
    assert_contains(&first_authorization(&server), signed_headers);
}

/// An S3 bucket whose credentials are those of the profile `lab`, which has `settings`.
fn with_aws_profile(settings: &str) -> (TestDir, Server) {
    let (mut dir, bucket) = mirrored(Cloud::S3);
    let server = bucket.serve(&mut dir);
    let settings = settings.replace("URL", &server.url);
    dir.write("home/.aws/config", format!("[profile lab]\n{settings}"));
    dir.set_env("AWS_PROFILE", "lab");
    dir.set_env("AWS_ACCESS_KEY_ID", "");
    dir.set_env("AWS_SECRET_ACCESS_KEY", "");
    (dir, server)
}

#[test]
fn an_aws_profile_gives_the_endpoint_the_region_and_the_keys() {
    for endpoint in [
        "endpoint_url = URL",
        "services = own\n[services own]\ns3 =\n  endpoint_url = URL",
    ] {
        let (mut dir, server) = with_aws_profile(&format!("region = eu-west-3\n{endpoint}"));
        let keys = format!("[lab]\naws_access_key_id = saved\naws_secret_access_key = {SECRET}");
        dir.write("home/.aws/credentials", keys);
        dir.set_env("AWS_ENDPOINT_URL", "");

        dir.run("m s3://runs/m").assert_success();

        assert_contains(&first_authorization(&server), "Credential=saved/");
        assert_contains(&first_authorization(&server), "/eu-west-3/s3/");
    }
}

#[test]
fn an_aws_profile_may_put_the_bucket_in_the_host() {
    let (mut dir, proxy) = with_aws_profile(&format!(
        "aws_access_key_id = saved\naws_secret_access_key = {SECRET}\n\
         s3 =\n  addressing_style = virtual"
    ));
    // The proxy learns the host and refuses it, so that the name is never looked up.
    dir.set_env("AWS_ENDPOINT_URL", "http://localhost:1");
    dir.set_env("HTTP_PROXY", &proxy.url);

    dir.run("m s3://runs/m").assert_refused(&["proxy"]);

    assert_eq!(proxy.requests()[0].target, "runs.localhost:1");
}

#[test]
fn a_mistyped_aws_profile_is_refused() {
    let (mut dir, _server) = with_aws_profile("region = eu-west-3");
    dir.set_env("AWS_PROFILE", "lap");

    dir.run("m s3://runs/m")
        .assert_refused(&["AWS_PROFILE names no profile"]);
}

#[cfg(unix)]
#[test]
fn credentials_that_are_about_to_expire_are_renewed() {
    let (dir, server) = with_aws_profile("credential_process = sh keys.sh");
    // Each run prints the keys that wait, and puts lasting ones in their place.
    dir.write("keys.sh", "cat waiting; cp lasting waiting");
    let mut keys = json!({"Version": 1, "AccessKeyId": "second", "SecretAccessKey": SECRET});
    dir.write("lasting", keys.to_string());
    keys["AccessKeyId"] = json!("first");
    keys["Expiration"] = json!("2001-01-01T00:00:00Z");
    dir.write("waiting", keys.to_string());

    dir.run("m s3://runs/m").assert_success();

    assert_contains(&first_authorization(&server), "Credential=second/");
}

#[cfg(unix)]
#[test]
fn a_credential_process_that_fails_is_an_error() {
    let (dir, server) = with_aws_profile("credential_process = sh keys.sh");
    dir.write(
        "keys.sh",
        format!("echo {SECRET}; echo {SECRET} >&2; exit 1"),
    );

    let outcome = dir.run("m s3://runs/m");

    let message = outcome.assert_refused(&["credential_process"]).stderr;
    assert_lacks(&message, SECRET);
    assert_eq!(server.requests().len(), 0);
}

/// A Google bucket whose credentials are those of this file.
fn with_google_file(content: &serde_json::Value) -> (TestDir, Server) {
    let (mut dir, bucket) = mirrored(Cloud::Gcs);
    let server = bucket.serve(&mut dir);
    dir.write("key.json", content.to_string());
    dir.set_env("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
    dir.set_env("CLOUDSDK_AUTH_ACCESS_TOKEN", "");
    (dir, server)
}

#[test]
fn a_service_account_trades_its_key_for_one_token() {
    let oauth =
        Server::start(|_| Response::whole(br#"{"access_token": "traded", "expires_in": 3600}"#));
    let label = "PRIVATE KEY";
    let (dir, server) = with_google_file(&json!({
        "type": "service_account",
        "client_email": "reader@lab.test",
        "private_key": format!("-----BEGIN {label}-----\n{RSA_KEY}-----END {label}-----\n"),
        "token_uri": oauth.url,
    }));

    dir.run("m gs://runs/m").assert_success();

    assert_eq!(first_authorization(&server), "Bearer traded");
    assert_eq!(oauth.requests().len(), 1);
}

#[test]
fn a_google_file_that_would_run_a_program_is_refused() {
    let oauth = Server::start(|_| Response::status(400));
    let (mut dir, _server) = with_google_file(&json!({
        "type": "external_account",
        "audience": "lab",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": oauth.url,
        "credential_source": {"executable": {"command": "/bin/true"}},
    }));
    dir.set_env("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1");

    dir.run("m gs://runs/m")
        .assert_refused(&["GOOGLE_APPLICATION_CREDENTIALS"]);
}

#[test]
fn a_google_emulator_gets_no_credentials() {
    let (mut dir, mut bucket) = mirrored(Cloud::Gcs);
    bucket.is_public = true;
    let server = bucket.serve(&mut dir);
    dir.set_env("STORAGE_EMULATOR_HOST", &server.url.replace("http://", ""));

    dir.run("m gs://runs/m").assert_success();

    assert!(!server.requests().iter().any(has_credentials));
}

#[test]
fn an_azure_connection_string_comes_before_the_other_variables() {
    let (mut dir, bucket) = mirrored(Cloud::Azure);
    let server = bucket.serve(&mut dir);
    let text = format!(
        "AccountName=own;AccountKey={SECRET};BlobEndpoint={};",
        server.url
    );
    dir.set_env("AZURE_STORAGE_CONNECTION_STRING", &text);

    dir.run("m az://runs/m").assert_success();

    assert_contains(&first_authorization(&server), "SharedKey own:");
}

#[test]
fn no_report_holds_a_sas_token() {
    let (mut dir, bucket) = mirrored(Cloud::Azure);
    bucket.serve(&mut dir);

    let args = format!("{SHARD} az://runs/m -o r.html -o r.json -o r.md");
    let screen = dir.run(&args).assert_gate_failed().stdout;

    for report in [
        screen,
        dir.read("r.html"),
        dir.read("r.json"),
        dir.read("r.md"),
    ] {
        assert_contains(&report, "runs/m");
        assert_lacks(&report, SECRET);
    }
}

#[test]
fn half_of_the_variables_of_a_source_is_refused() {
    let cases = [
        (Cloud::S3, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
        (Cloud::S3, "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"),
        (Cloud::S3, "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
        (Cloud::Azure, "AZURE_CLIENT_SECRET", "AZURE_TENANT_ID"),
    ];
    for (cloud, set, unset) in cases {
        let (mut dir, bucket) = mirrored(cloud);
        let server = bucket.serve(&mut dir);
        for name in [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AZURE_STORAGE_SAS_TOKEN",
        ] {
            dir.set_env(name, "");
        }
        dir.set_env(set, SECRET);

        let outcome = dir.run(&format!("m {}", cloud.address("m")));

        let outcome = outcome.assert_refused(&[&format!("{set} is set, but {unset} is not")]);
        assert_lacks(&outcome.stderr, SECRET);
        assert_eq!(server.requests().len(), 0);
    }
}

#[test]
fn half_of_a_profiles_keys_is_refused() {
    let key_id = "aws_access_key_id = saved";
    let secret = format!("aws_secret_access_key = {SECRET}");
    for (config, credentials) in [(key_id, ""), ("", key_id), (&secret, ""), (&secret, key_id)] {
        let (dir, server) = with_aws_profile(config);
        dir.write("home/.aws/credentials", format!("[lab]\n{credentials}"));

        let outcome = dir.run("m s3://runs/m");

        let outcome = outcome.assert_refused(&["aws_access_key_id", "aws_secret_access_key"]);
        assert_lacks(&outcome.stderr, SECRET);
        assert_eq!(server.requests().len(), 0);
    }
}

#[test]
fn aws_default_profile_counts_where_aws_profile_is_unset() {
    let keys = format!("aws_access_key_id = saved\naws_secret_access_key = {SECRET}");
    let (mut dir, server) = with_aws_profile(&keys);
    dir.set_env("AWS_DEFAULT_PROFILE", "lap");
    dir.run("m s3://runs/m").assert_success();

    dir.set_env("AWS_PROFILE", "");
    dir.run("m s3://runs/m")
        .assert_refused(&["AWS_DEFAULT_PROFILE names no profile"]);

    dir.set_env("AWS_DEFAULT_PROFILE", "lab");
    dir.run("m s3://runs/m").assert_success();
    for request in server.requests() {
        assert_contains(
            request.header("Authorization").unwrap(),
            "Credential=saved/",
        );
    }
}

#[test]
fn an_azure_key_that_is_not_base64_is_named_by_its_variable() {
    let (mut dir, bucket) = mirrored(Cloud::Azure);
    let server = bucket.serve(&mut dir);
    let key = format!("{SECRET}!");
    let text = format!(
        "AccountName=own;AccountKey={key};BlobEndpoint={}",
        server.url
    );

    for (variable, value) in [
        ("AZURE_STORAGE_ACCOUNT_KEY", &key),
        ("AZURE_STORAGE_CONNECTION_STRING", &text),
    ] {
        dir.set_env(variable, value);

        let outcome = dir.run("m az://runs/m");

        let outcome = outcome.assert_refused(&[variable, "not base64"]);
        assert_lacks(&outcome.stderr, SECRET);
    }
}
