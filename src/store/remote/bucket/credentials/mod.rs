//! Who signs: the first of a cloud's usual sources that has credentials.
//!
//! reqsign knows each source and each signature. Its own chains pass over a source that fails, so that
//! a broken key file would end as another identity or as none. Here that is an error.
//!
//! Its functions are `async`, but all that they wait for is in [`blocking_io`], and blocks.

mod blocking_io;
mod crypto;

use std::sync::{Arc, Mutex};

use pollster::block_on;
use reqsign_core::{Context, ErrorKind, ProvideCredential, SignRequest, SigningCredential};
use ureq::http::{Request, request};

use super::variables::Variables;
use crate::error::Result;
use crate::store::remote::client::Client;
use crate::store::remote::fault::{Cost, Fault};
use crate::store::remote::retry::retry;
use blocking_io::BlockingIo;

/// What reqsign may use.
pub(super) fn context(variables: &Variables, client: &Arc<Client>) -> Context {
    let io = BlockingIo::new(client);
    Context::new()
        .with_env(variables.clone())
        .with_crypto(crypto::Ring)
        .with_file_read(io.clone())
        .with_http_send(io.clone())
        .with_command_execute(io)
}

/// Gives `None` if its source is not set up.
type Load<K> = dyn Fn(&Context) -> reqsign_core::Result<Option<K>> + Send + Sync;

/// One place where credentials of the type `K` may be.
pub(super) struct Source<K> {
    /// It completes "the credentials from …".
    pub name: &'static str,
    load: Box<Load<K>>,
    ignores_failure: bool,
    /// What is wrong with its settings, where reqsign would take that for no settings at all.
    precondition: Result<()>,
}

impl<K: SigningCredential> Source<K> {
    pub fn new(name: &'static str, provider: impl ProvideCredential<Credential = K>) -> Self {
        Self::from_fn(name, move |context| {
            block_on(provider.provide_credential(context))
        })
    }

    pub fn fixed(name: &'static str, credential: K) -> Self {
        Self::from_fn(name, move |_| Ok(Some(credential.clone())))
    }

    pub fn from_fn(
        name: &'static str,
        load: impl Fn(&Context) -> reqsign_core::Result<Option<K>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            load: Box::new(load),
            ignores_failure: false,
            precondition: Ok(()),
        }
    }

    /// For a source that fails wherever it does not exist, such as a metadata service off its cloud.
    pub fn ignoring_failure(mut self) -> Self {
        self.ignores_failure = true;
        self
    }

    /// An error here ends the search, if the search comes as far as this source.
    pub fn with_precondition(mut self, precondition: Result<()>) -> Self {
        self.precondition = precondition;
        self
    }

    fn first_load(&self, context: &Context) -> Result<Option<K>> {
        self.precondition.clone()?;
        if self.ignores_failure {
            return match (self.load)(context) {
                Ok(credential) => Ok(credential),
                Err(_not_available_here) => Ok(None),
            };
        }
        retry(|_| (self.load)(context).map_err(|error| self.fault(&error)))
    }

    fn renew(&self, context: &Context) -> Result<K, Fault> {
        match (self.load)(context) {
            Ok(Some(credential)) => Ok(credential),
            Ok(None) => {
                let cause = format!("the credentials from {} were not renewed", self.name);
                Err(Fault::transient(cause, Cost::High))
            }
            Err(error) => Err(self.fault(&error)),
        }
    }

    /// The error's own text may quote a secret.
    fn fault(&self, error: &reqsign_core::Error) -> Fault {
        let cause = |what| format!("the credentials from {} {what}", self.name);
        if error.is_retryable() {
            return Fault::transient(cause("could not be fetched"), Cost::High);
        }
        let what = match error.kind() {
            ErrorKind::CredentialInvalid => "are not valid, or have expired",
            ErrorKind::PermissionDenied => "were refused",
            ErrorKind::ConfigInvalid => "are missing or wrongly set up",
            _ => "could not be loaded",
        };
        let advice = "sign in again, or try them with the cloud's own tool; \
                      for a public bucket, set STDIFF_ANONYMOUS=1";
        Fault::permanent(cause(what), advice)
    }
}

/// Who is asking, for the wording of a refusal.
pub(super) struct Identity {
    /// The name of the [`Source`]. `None` if requests are unsigned.
    pub source: Option<&'static str>,
    pub how_to_sign_in: &'static str,
}

/// What signs one bucket's requests.
pub(super) struct Credentials<K> {
    context: Context,
    signing: Signing<K>,
}

enum Signing<K> {
    /// Renewals come from the same source, so that the identity stays the same.
    With {
        source: Source<K>,
        current: Mutex<K>,
    },
    NoneFound,
    TurnedOff,
}

impl<K: SigningCredential> Credentials<K> {
    pub fn find(sources: Vec<Source<K>>, variables: &Variables, context: Context) -> Result<Self> {
        let signing = if variables.is_anonymous() {
            Signing::TurnedOff
        } else {
            search(sources, &context)?
        };
        Ok(Self { context, signing })
    }

    /// `how_to_sign_in` is the cloud's advice for a user who has no credentials.
    pub fn identity(&self, how_to_sign_in: &'static str) -> Identity {
        match &self.signing {
            Signing::With { source, .. } => Identity {
                source: Some(source.name),
                how_to_sign_in,
            },
            Signing::NoneFound => Identity {
                source: None,
                how_to_sign_in,
            },
            Signing::TurnedOff => Identity {
                source: None,
                how_to_sign_in: "unset STDIFF_ANONYMOUS; in a program, use BucketOptions::from_env",
            },
        }
    }

    /// Finishes a request, and signs it if there are credentials. Those about to expire are renewed.
    pub fn sign(
        &self,
        request: request::Builder,
        signer: &impl SignRequest<Credential = K>,
    ) -> Result<Request<()>, Fault> {
        let request = request.body(()).map_err(ureq::Error::from)?;
        let Signing::With { source, current } = &self.signing else {
            return Ok(request);
        };
        // The lock is held during a renewal, so that one serves all the threads.
        let mut current = current.lock().expect("no fetcher panics");
        if !current.is_valid() {
            *current = source.renew(&self.context)?;
        }
        let (mut parts, ()) = request.into_parts();
        block_on(signer.sign_request(&self.context, &mut parts, Some(&*current), None))
            .map_err(|error| source.fault(&error))?;
        Ok(Request::from_parts(parts, ()))
    }
}

fn search<K: SigningCredential>(sources: Vec<Source<K>>, context: &Context) -> Result<Signing<K>> {
    for source in sources {
        if let Some(credential) = source.first_load(context)? {
            let current = Mutex::new(credential);
            return Ok(Signing::With { source, current });
        }
    }
    Ok(Signing::NoneFound)
}

#[cfg(test)]
mod tests {
    use reqsign_azure_storage::Credential;

    use super::*;

    fn failing() -> Source<Credential> {
        Source::from_fn("a file", |_| {
            Err(reqsign_core::Error::config_invalid("bad key hunter2"))
        })
    }

    fn source_found(sources: Vec<Source<Credential>>) -> Result<Option<&'static str>> {
        let credentials = Credentials::find(sources, &Variables::from([]), Context::new())?;
        Ok(credentials.identity("").source)
    }

    #[test]
    fn a_source_that_fails_ends_the_search_without_its_text() {
        let later = Source::fixed("later", Credential::with_sas_token("sig=1"));

        let message = source_found(vec![failing(), later])
            .unwrap_err()
            .to_string();

        assert!(message.starts_with("the credentials from a file are missing"));
        assert!(!message.contains("hunter2"));
    }

    #[test]
    fn a_failure_that_is_ignored_leaves_requests_unsigned() {
        assert_eq!(
            source_found(vec![failing().ignoring_failure()]).unwrap(),
            None
        );
    }
}
