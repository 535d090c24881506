//! Which proxy a request goes through. The variables mean what they do to the Hub's own client.

mod bypass;

use std::env;

use ureq::{Proxy, ProxyProtocol};
use url::Url;

use super::fault::Fault;
use bypass::Bypass;

/// The proxy variables of the environment.
pub(super) struct Proxies {
    http: Option<Variable>,
    https: Option<Variable>,
    all: Option<Variable>,
    bypasses: Vec<Bypass>,
}

/// A variable that is set, and not blank.
struct Variable {
    name: String,
    /// It may hold a password, so no message quotes it.
    value: String,
}

/// Gives the value of the variable with this name.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Proxies {
    pub fn from_env() -> Self {
        Self::of(&|name| env::var(name).ok())
    }

    fn of(environment: Environment) -> Self {
        let mut http = Variable::find("http_proxy", environment);
        // In a CGI program, a visitor can set `HTTP_PROXY` by sending the header `Proxy`.
        if environment("REQUEST_METHOD").is_some() {
            http = http.filter(|variable| variable.name != "HTTP_PROXY");
        }
        let bypasses = match Variable::find("no_proxy", environment) {
            Some(list) => list.value.split(',').filter_map(Bypass::parse).collect(),
            None => Vec::new(),
        };
        Self {
            http,
            https: Variable::find("https_proxy", environment),
            all: Variable::find("all_proxy", environment),
            bypasses,
        }
    }

    /// `None` if `url` is reached directly.
    pub fn for_url(&self, url: &Url) -> Result<Option<Proxy>, Fault> {
        if self.bypasses.iter().any(|bypass| bypass.covers(url)) {
            return Ok(None);
        }
        let for_scheme = match url.scheme() {
            "https" => &self.https,
            _ => &self.http,
        };
        match for_scheme.as_ref().or(self.all.as_ref()) {
            Some(variable) => Ok(Some(variable.proxy()?)),
            None => Ok(None),
        }
    }
}

impl Variable {
    /// The name in lower case decides if it is set at all, even to nothing. Else that in upper case.
    fn find(lower_case: &str, environment: Environment) -> Option<Self> {
        let name = match environment(lower_case) {
            Some(_) => lower_case.to_owned(),
            None => lower_case.to_uppercase(),
        };
        let value = environment(&name)?.trim().to_owned();
        if value.is_empty() {
            return None;
        }
        Some(Self { name, value })
    }

    /// A proxy that cannot be used is an error, so that no request goes around it unawares.
    fn proxy(&self) -> Result<Proxy, Fault> {
        match Proxy::new(&self.value) {
            Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
                Ok(proxy)
            }
            _ => Err(Fault::permanent(
                format!("{} is not the address of an HTTP proxy", self.name),
                "set it to http://HOST:PORT, or unset it; SOCKS is not supported",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy for `scheme`, under variables that are written `NAME=VALUE …`.
    fn chosen(variables: &str, scheme: &str) -> String {
        let environment = |name: &str| {
            let prefix = format!("{name}=");
            let mut settings = variables.split(' ');
            let value = settings.find_map(|setting| setting.strip_prefix(&prefix));
            value.map(String::from)
        };
        let url = Url::parse(&format!("{scheme}://hub.test/")).unwrap();
        match Proxies::of(&environment).for_url(&url) {
            Ok(Some(proxy)) => proxy.host().to_owned(),
            Ok(None) => "direct".to_owned(),
            Err(_) => "error".to_owned(),
        }
    }

    #[test]
    fn the_variable_of_the_scheme_comes_before_all_proxy() {
        let variables = "ALL_PROXY=all:1 HTTPS_PROXY=http://secure:1";
        assert_eq!(chosen(variables, "https"), "secure");
        assert_eq!(chosen(variables, "http"), "all");
        assert_eq!(chosen("HTTP_PROXY=plain:1", "https"), "direct");
    }

    #[test]
    fn lower_case_comes_before_upper_case() {
        assert_eq!(chosen("HTTPS_PROXY=a:1 https_proxy=b:1", "https"), "b");
        assert_eq!(chosen("HTTPS_PROXY=a:1 https_proxy=", "https"), "direct");
    }

    #[test]
    fn a_cgi_program_distrusts_http_proxy() {
        assert_eq!(
            chosen("REQUEST_METHOD=GET HTTP_PROXY=a:1", "http"),
            "direct"
        );
    }

    #[test]
    fn socks_is_an_error_only_where_it_would_be_used() {
        let variables = "ALL_PROXY=socks5://a:1 HTTPS_PROXY=b:1";
        assert_eq!(chosen(variables, "http"), "error");
        assert_eq!(chosen(variables, "https"), "b");
    }
}
