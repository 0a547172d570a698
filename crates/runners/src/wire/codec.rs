//! rig as a codec: it writes a request's body and assembles a reply's events, and does no I/O.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use rig_core::ProviderError;
use rig_core::completion::{CompletionRequest, ToolDefinition};
use rig_core::driver::{Exchange, Model, Opened, Opening, Transport};
use rig_core::message::{Message, StopReason, ToolName};
use rig_core::operation::Completion;
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::gemini::completion::GenerateContent;
use rig_core::providers::openai::responses_api::wire::Responses;
use rig_core::providers::{anthropic, gemini, openai};
use rig_core::streaming::{Item, StreamEvent, Streamed};
use rig_core::wire::{Body, Encoded, Wire, WireFrame};

use super::target::Fields;
use super::{Api, Dialect, Failure, Request, Target, history, http};
use crate::transcript::Turn;

/// A provider that rig has never heard of.
const NOBODY: &str = "spawngate";

/// Assembles the events of one reply.
pub(super) struct Decoder {
    pipe: Pipe,
    stream: Streamed<Completion>,
}

/// Stands where rig expects a connection.
#[derive(Clone, Default)]
struct Pipe(Arc<Mutex<PipeState>>);

#[derive(Default)]
struct PipeState {
    body: Vec<u8>,
    events: VecDeque<String>,
    is_closed: bool,
}

impl<W: Wire<Payload = Encoded, Frame = WireFrame>> Transport<W> for Pipe {
    fn send(&self, payload: Encoded, _: Exchange) -> Opening<WireFrame> {
        if let Body::Bytes(body) = payload.request.into_body() {
            self.0.lock().body = body;
        }
        let pipe = self.clone();
        // It needs no waker, since the decoder polls after each event that it adds.
        Opening::ready(Opened::new(stream::poll_fn(move |_| {
            let mut state = pipe.0.lock();
            match state.events.pop_front() {
                None if !state.is_closed => Poll::Pending,
                None => Poll::Ready(None),
                Some(data) => Poll::Ready(Some(Ok(WireFrame::Text(data)))),
            }
        })))
    }
}

/// rig parses its own list of models at its first request, which takes milliseconds.
pub(crate) fn warm_up() {
    rig_core::catalog::Catalog::builtin();
}

/// The body of `request`, and the decoder for its reply.
pub(super) fn encode(
    target: &Target<'_>,
    request: &Request<'_>,
    fields: &Fields,
) -> Result<(Vec<u8>, Decoder), Failure> {
    let tools = request.tools.iter().filter_map(|tool| {
        let name = ToolName::new(&*tool.name).ok()?;
        Some(ToolDefinition::new(name, &tool.description, tool.schema.clone()))
    });
    let vendor = if target.api() == Api::Gemini { gemini::PROVIDER_NAME } else { NOBODY };
    let mut prepared = CompletionRequest::new("").tools(tools.collect());
    prepared.chat_history = history::messages(request.history, target, vendor);
    prepared.chat_history.insert(0, Message::system(request.system));
    prepared.max_tokens = fields.max_tokens;
    prepared.additional_params = Some(fields.json.clone());
    // `Report` judges how a reply ended.
    prepared.accept_unknown_finish_reasons = true;

    let id = target.model.id.as_str();
    let dialect = target.endpoint.dialect;
    let pipe = Pipe::default();
    let stream = match target.api() {
        Api::OpenAiChat => {
            let wire = openai::wire::Chat::new(openai_config(dialect), id);
            Model::new(wire, pipe.clone()).stream(prepared)
        }
        Api::OpenAiResponses => {
            let mut wire = Responses::new(openai_config(dialect), id);
            if matches!(dialect, Dialect::XAi | Dialect::OpenRouter) {
                wire = wire.with_system_instructions_as_messages();
            }
            Model::new(wire, pipe.clone()).stream(prepared)
        }
        Api::Anthropic => Model::new(anthropic_wire(id), pipe.clone()).stream(prepared),
        Api::Gemini => {
            let wire = GenerateContent::new(GeminiConfig::new(""), id);
            Model::new(wire, pipe.clone()).stream(prepared)
        }
    };
    let stream = stream.map_err(|error| failure_of(&error))?;
    let body = std::mem::take(&mut pipe.0.lock().body);
    Ok((body, Decoder { pipe, stream }))
}

fn openai_config(dialect: Dialect) -> openai::OpenAIConfig {
    let mut rigs = openai::wire::Dialect::gateway(NOBODY, "", "");
    rigs.quirks.stream_include_usage = dialect.must_be_asked_for_usage();
    rigs.quirks.reasoning_field = dialect.wants_reasoning_back().then_some("reasoning_content");
    if dialect == Dialect::Perplexity {
        rigs.quirks.rewrite = openai::wire::BodyRewrite::Perplexity;
    }
    openai::OpenAIConfig::with_key(&rigs, "")
}

fn anthropic_wire(id: &str) -> anthropic::wire::Messages {
    let dialect = anthropic::wire::compatible(NOBODY, "", "", None);
    anthropic::wire::Messages {
        provider: anthropic::wire::AnthropicConfig::with_key(&dialect, ""),
        model: id.to_owned(),
        default_max_tokens: None,
        prompt_caching: false,
        static_prefix_cache_ttl: None,
        strict_tools: false,
        tool_input_streaming: dialect.quirks.tool_input_streaming,
    }
}

impl Decoder {
    /// Adds one event's data, and returns whether the reply has ended with it.
    pub fn feed(&mut self, data: String, mut on_text: impl FnMut(&str)) -> Result<bool, Failure> {
        self.pipe.0.lock().events.push_back(data);
        while let Some(item) = self.stream.next().now_or_never() {
            match item.transpose().map_err(|error| failure_of(&error))? {
                None => return Ok(true),
                Some(Item::Event(StreamEvent::Text { text, .. })) => on_text(&text),
                Some(_) => {}
            }
        }
        Ok(false)
    }

    /// The turn, now that no more events will come, and why it is no good, if rig sees a reason.
    pub async fn finish(self, target: &Target<'_>) -> Result<(Turn, Option<String>), Failure> {
        self.pipe.0.lock().is_closed = true;
        let response = self.stream.finish().await.map_err(|error| failure_of(&error))?;
        let objection = match response.stop() {
            StopReason::Error(why) | StopReason::Aborted(why) => Some(why),
            _ => None,
        };
        Ok((history::turn(&response, target), objection))
    }
}

fn failure_of(error: &ProviderError) -> Failure {
    match error {
        ProviderError::Truncated => Failure::passing("its reply broke off"),
        ProviderError::Json(_) | ProviderError::Response(_) => {
            Failure::passing(http::with_causes(error))
        }
        _ if error.is_retryable() => Failure::passing(http::with_causes(error)),
        _ => Failure::lasting(http::with_causes(error)),
    }
}
