//! Where a provider is, and how a request to it is addressed and signed.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, Url, redirect};
use serde_json::Value;

use crate::Error;
use crate::catalog::{Format, ProviderRow};
use crate::failure::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A page about models is a convenience, and not worth a wait.
const PAGE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_PAGE_BYTES: usize = 8 << 20;

/// An HTTP client for `url`, with the system's roots and proxy, that follows no redirect.
///
/// Building one for `https` reads the roots, so build it when it is first needed.
pub fn client_builder(url: &Url) -> ClientBuilder {
    // Fails only where the program has already chosen its cryptography.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("trench/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none());
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder
}

/// The ids of the models that a server offers. Gives up after two seconds.
pub async fn list_models(
    provider: &ProviderRow,
    base_url: Option<&str>,
    key: Option<&str>,
) -> Result<Vec<String>, Error> {
    let endpoint = Endpoint::new(provider, base_url, key)?;
    let page = endpoint.page("models").await;
    let page = page.ok_or_else(|| {
        Error::fatal(format!("No list of models at {}. Is its server running?", endpoint.address()))
    })?;
    let ids =
        page["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str());
    // An embedding model cannot hold a conversation.
    Ok(ids.filter(|id| !id.contains("embed")).map(String::from).collect())
}

pub(crate) struct Endpoint {
    /// Ends in `/`.
    base: Url,
    key: Option<String>,
    headers: HeaderMap,
    client: OnceLock<Client>,
}

impl Endpoint {
    pub fn new(
        provider: &ProviderRow,
        base_url: Option<&str>,
        key: Option<&str>,
    ) -> Result<Endpoint, Error> {
        let key = key.map(str::trim).filter(|key| !key.is_empty()).map(String::from);
        let base = base(provider, base_url)?;
        let mut endpoint =
            Endpoint { base, key, headers: HeaderMap::new(), client: OnceLock::new() };
        let (messages, gateway) = (provider.format == Format::Messages, !endpoint.is_anthropic());
        if let Some(key) = &endpoint.key {
            endpoint.headers.insert(AUTHORIZATION, secret(&format!("Bearer {key}"))?);
            if messages && gateway {
                endpoint.headers.insert("x-api-key", secret(key)?);
            }
        }
        if messages {
            let version = if gateway { "2023-06-01" } else { "2026-10-21" };
            endpoint.headers.insert("anthropic-version", HeaderValue::from_static(version));
        }
        Ok(endpoint)
    }

    /// Takes lines of `Name: value`, which replace any header of the same name.
    pub fn add_headers(&mut self, lines: &str) -> Result<(), Error> {
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let header = line.split_once(':').and_then(|(name, value)| {
                Some((name.trim().parse::<HeaderName>().ok()?, secret(value.trim()).ok()?))
            });
            let (name, value) = header.ok_or_else(|| {
                Error::fatal("A custom header is not valid. Write one `Name: value` on each line.")
            })?;
            self.headers.insert(name, value);
        }
        Ok(())
    }

    /// Gateways may not know the newest forms of the Messages API.
    pub fn is_anthropic(&self) -> bool {
        self.base.host_str() == Some("api.anthropic.com")
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.base)
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// The base URL, less the user name and query, where a secret could be.
    pub fn address(&self) -> String {
        self.base.origin().ascii_serialization() + self.base.path().trim_end_matches('/')
    }

    /// What a server said, less the key, which some repeat.
    pub fn without_key(&self, text: &str) -> String {
        match &self.key {
            Some(key) if key.len() >= 4 => text.replace(key, "[key]"),
            _ => text.into(),
        }
    }

    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Error> {
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                let client = client_builder(&self.base).build().map_err(|error| {
                    let cause = root_cause(&error);
                    Error::fatal(format!(
                        "Cannot set up TLS: {cause}. Install the system's CA certificates."
                    ))
                })?;
                self.client.get_or_init(|| client)
            }
        };
        let joined = self.base.join(path).ok().filter(|url| url.origin() == self.base.origin());
        let mut url =
            joined.ok_or_else(|| Error::fatal(format!("`{path}` is no relative path.")))?;
        url.set_query(self.base.query());
        Ok(client.request(method, url).headers(self.headers.clone()))
    }

    /// The JSON at `path`, if the server has it at hand.
    pub async fn page(&self, path: &str) -> Option<Value> {
        let response = self.request(Method::GET, path).ok()?.timeout(PAGE_TIMEOUT).send().await;
        let response = response.and_then(Response::error_for_status).ok()?;
        serde_json::from_slice(&start_of_body(response, MAX_PAGE_BYTES).await).ok()
    }
}

/// As much of a body as arrives, up to about `limit` bytes.
pub(crate) async fn start_of_body(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

fn base(provider: &ProviderRow, given: Option<&str>) -> Result<Url, Error> {
    let name = &provider.name;
    let given = given.map(str::trim).filter(|url| !url.is_empty());
    let Some(text) = given.or(provider.base_url.as_deref()) else {
        return Err(Error::fatal(format!(
            "`{name}` needs the address of its server. Pass --base-url URL."
        )));
    };
    let Some(mut url) =
        Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    else {
        return Err(Error::fatal(format!(
            "The base URL for `{name}` is not valid. Write it like http://localhost:8080/v1."
        )));
    };
    // Anthropic's base URL leaves out the `/v1` and others include it; people mix them up.
    let path = url.path().trim_end_matches('/');
    let lacks_version = match provider.format {
        Format::Messages => !path.ends_with("/v1"),
        _ => path.is_empty() && provider.local,
    };
    let path = format!("{path}{}/", if lacks_version { "/v1" } else { "" });
    url.set_path(&path);
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback() || address.is_unspecified())
}

fn secret(text: &str) -> Result<HeaderValue, Error> {
    let value = HeaderValue::from_str(text).ok().filter(|_| text.is_ascii());
    let mut value = value.ok_or_else(|| {
        Error::fatal(
            "The API key holds a line break or another character that no key has. Copy it again.",
        )
    })?;
    value.set_sensitive(true);
    Ok(value)
}
