//! One server, and the HTTP client that reaches it.

use std::fmt;
use std::net::IpAddr;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use rig_core::DynModel;
use rig_core::completion::options::OptionMap;
use rig_core::completion::{CompletionRequest, GenerationOptions};
use rig_core::operation::Completion;
use rig_core::providers::anthropic::wire::AnthropicConfig;
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::openai::wire::Auth;
use rig_core::providers::openai::{OpenAIConfig, Route};
use rig_core::providers::registry::ProviderConfig;
use rig_core::wire::Wire;
use rig_reqwest::ReqwestClient;

use super::with_causes;
use crate::Api;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct Endpoint {
    config: ProviderConfig,
    key: Option<String>,
    /// Whether it is the user's own server, of whose models rig's catalogue knows nothing.
    pub(super) is_custom: bool,
    http: OnceLock<Result<reqwest::Client, String>>,
}

/// Binds `$model` to rig's model for `$id`, whose type differs with the API.
macro_rules! with_model {
    ($endpoint:expr, $id:expr, $http:expr, |$model:ident| $body:expr) => {
        match $endpoint.config.clone() {
            ProviderConfig::OpenAi(config) => {
                let $model = config.connect($http).completion($id);
                $body
            }
            ProviderConfig::Anthropic(config) => {
                let $model = config.connect($http).completion($id);
                $body
            }
            ProviderConfig::Gemini(config) => {
                let $model = config.connect($http).completion($id);
                $body
            }
        }
    };
}

impl Endpoint {
    pub fn custom(api: Api, base_url: &str, key: Option<String>) -> Self {
        let secret = key.clone().unwrap_or_default();
        let base_url = base_url.trim_end_matches('/');
        let openai = |route| {
            let config = OpenAIConfig::new(secret.clone()).with_auth(Auth::OptionalBearer);
            ProviderConfig::OpenAi(config.with_route(route))
        };
        let (config, base_url) = match api {
            Api::OpenAiChat => (openai(Route::Chat), base_url),
            Api::OpenAiResponses => (openai(Route::Responses), base_url),
            Api::Anthropic => (ProviderConfig::Anthropic(AnthropicConfig::new(secret)), base_url),
            // Rig adds the version, which other tools want in the URL.
            Api::Gemini => (
                ProviderConfig::Gemini(GeminiConfig::new(secret)),
                base_url.trim_end_matches("/v1beta"),
            ),
        };
        Self { config: config.with_base_url(base_url), key, is_custom: true, http: OnceLock::new() }
    }

    pub(super) fn builtin(
        mut config: ProviderConfig,
        api: Option<Api>,
        key: Option<String>,
    ) -> Result<Self, String> {
        if let (ProviderConfig::OpenAi(config), Some(api)) = (&mut config, api) {
            config.route =
                Some(if api == Api::OpenAiChat { Route::Chat } else { Route::Responses });
        }
        let endpoint = Self { config, key, is_custom: false, http: OnceLock::new() };
        match api.filter(|&api| api != endpoint.api()) {
            Some(api) => Err(format!("give a base_url to use the {} api", api.name())),
            None => Ok(endpoint),
        }
    }

    pub fn api(&self) -> Api {
        match &self.config {
            ProviderConfig::OpenAi(config) if config.completion_route() == Route::Chat => {
                Api::OpenAiChat
            }
            ProviderConfig::OpenAi(_) => Api::OpenAiResponses,
            ProviderConfig::Anthropic(_) => Api::Anthropic,
            ProviderConfig::Gemini(_) => Api::Gemini,
        }
    }

    pub(super) fn vendor(&self) -> &'static str {
        self.config.vendor()
    }

    pub fn base_url(&self) -> &str {
        self.config.base_url()
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub(super) fn carries_tools(&self) -> bool {
        !matches!(&self.config, ProviderConfig::OpenAi(config) if !config.dialect.quirks.supports_tools)
    }

    pub fn http(&self) -> Result<&reqwest::Client, String> {
        self.http.get_or_init(|| client(self.base_url())).as_ref().map_err(Clone::clone)
    }

    pub(super) fn connect(&self, id: &str) -> Result<DynModel<Completion>, String> {
        let http = ReqwestClient::from(self.http()?.clone());
        Ok(with_model!(self, id, http, |model| model.erase()))
    }

    /// How rig would send `options` to the model `id`. Nothing is sent.
    pub(super) fn map(
        &self,
        id: &str,
        options: &GenerationOptions,
        max_tokens: Option<u64>,
    ) -> Option<OptionMap> {
        let request = CompletionRequest::new("").max_tokens(max_tokens);
        with_model!(self, id, idle_client()?, |model| {
            let target = model.wire.describe().replay?;
            Some(target.route(&request).unwrap_or(target).map_options(&request, options.fields()))
        })
    }

    /// The URL and body that `request` would be sent as.
    #[cfg(test)]
    pub fn encode(
        &self,
        request: &super::Request<'_>,
    ) -> Result<(String, String), Box<dyn std::error::Error>> {
        use rig_core::wire::{Body, Mode, Operation};
        let prepared = self.prepare(request)?;
        let encoded =
            with_model!(self, request.model.id.as_str(), idle_client().unwrap(), |model| {
                model.wire.encode(
                    Completion::prepare(prepared, &model.wire.describe())?,
                    Mode::Streaming,
                )?
            });
        let Body::Bytes(body) = encoded.request.body() else { panic!("not a JSON body") };
        Ok((encoded.request.uri().to_string(), String::from_utf8(body.clone())?))
    }
}

/// Rig wants a client even to describe a request. This one costs nothing and is never used.
fn idle_client() -> Option<ReqwestClient> {
    static IDLE: LazyLock<Option<ReqwestClient>> =
        LazyLock::new(|| client("http://localhost").ok().map(Into::into));
    IDLE.clone()
}

fn client(base_url: &str) -> Result<reqwest::Client, String> {
    let url =
        reqwest::Url::parse(base_url).map_err(|error| format!("the base URL is wrong: {error}"))?;
    // A redirect would carry a key in a header or URL to wherever it points.
    let mut builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    if url.scheme() == "http" {
        // Loading the system's certificates takes longer than a whole local run.
        builder = builder.tls_certs_only([]);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| with_causes(&error))
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("api", &self.api()).finish_non_exhaustive()
    }
}
