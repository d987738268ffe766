//! An agent's MCP server. It listens on one sandbox's loopback, and its tools take no run or node, so
//! they can act on that attempt only.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use baton_proto::v1::{Agent, DeclaredOutput, ToolKind};
use http_body_util::BodyExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::Tasks;
use crate::memory_tools::{self, memory_tools};
use crate::task_tools::{self, ToolLine, read, task_tools};
use crate::verdict::{Decision, Submission};

pub const SUBMIT_VERDICT: &str = "submit_verdict";
const DESCRIPTION: &str =
    "Gives your verdict on this step. Call it when you have decided; a later call replaces an earlier one.";
pub const ASK: &str = "ask";
const ASK_DESCRIPTION: &str = "Puts a question to a person. You are stopped until the answer comes, which may take hours, \
    so ask only what you cannot find out or decide yourself, and ask it all at once.";
const MAX_QUESTION_BYTES: usize = 16 << 10;
const MAX_REQUEST_BYTES: usize = 1 << 20;

#[derive(Deserialize, JsonSchema)]
struct Question {
    question: String,
}

#[derive(Clone)]
pub struct Tools {
    outputs: Arc<[DeclaredOutput]>,
    criteria: Arc<[String]>,
    must_execute: bool,
    may_ask: bool,
    /// The tools that the control plane carries out.
    remote: Arc<[Tool]>,
    line: Arc<ToolLine>,
    verdict: Arc<Mutex<Option<Submission>>>,
    was_listed: Arc<AtomicBool>,
    has_executed: Arc<AtomicBool>,
    question: Arc<Mutex<Option<String>>>,
}

impl Tools {
    /// A pass must come with these outputs.
    pub fn new(agent: &Agent, outputs: &[DeclaredOutput], line: Arc<ToolLine>) -> Self {
        Self {
            outputs: outputs.into(),
            criteria: agent.criteria.clone().into(),
            must_execute: agent.must_execute,
            may_ask: may_ask(agent),
            remote: agent.task.iter().flat_map(task_tools).chain(memory_tools(agent)).collect(),
            line,
            verdict: Arc::default(),
            was_listed: Arc::default(),
            has_executed: Arc::default(),
            question: Arc::default(),
        }
    }

    pub fn note_execution(&self) {
        self.has_executed.store(true, Ordering::Relaxed);
    }

    pub fn has_executed(&self) -> bool {
        self.has_executed.load(Ordering::Relaxed)
    }

    pub fn serve(&self, tasks: &Tasks, listener: TcpListener) {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES);
        let tools = self.clone();
        let service =
            StreamableHttpService::new(move || Ok(tools.clone()), Arc::new(NeverSessionManager::default()), config);
        tasks.serve(listener, move |request| {
            let service = service.clone();
            async move { service.handle(request).await.map(|body| body.map_err(|never| match never {}).boxed_unsync()) }
        });
    }

    /// The latest that was submitted.
    pub fn verdict(&self) -> MutexGuard<'_, Option<Submission>> {
        self.verdict.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn was_listed(&self) -> bool {
        self.was_listed.load(Ordering::Relaxed)
    }

    /// What the agent has asked, if anything.
    pub fn question(&self) -> Option<String> {
        self.question.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Calls in one turn add up.
    fn ask(&self, arguments: &Value) -> Result<(), String> {
        let given = read::<Question>(arguments).ok();
        let new = given.as_ref().map(|given| given.question.trim()).filter(|question| !question.is_empty());
        let new = new.ok_or("`question` must be a text")?;
        let mut asked = self.question.lock().unwrap_or_else(PoisonError::into_inner);
        let question = asked.as_ref().map_or(new.to_owned(), |earlier| format!("{earlier}\n\n{new}"));
        if question.len() > MAX_QUESTION_BYTES {
            return Err(format!("it may have {} KiB", MAX_QUESTION_BYTES >> 10));
        }
        *asked = Some(question);
        Ok(())
    }

    /// Refusing it here lets the agent mend it, where later it would fail the node.
    fn submit(&self, arguments: &Value) -> Result<(), String> {
        let submission = Submission::parse(arguments, &self.criteria)?;
        if submission.decision == Decision::Pass {
            submission.check_criteria(&self.criteria)?;
            if self.must_execute && !self.has_executed() {
                return Err(
                    "you have run no command in this attempt that succeeded: run the software, and judge what it does"
                        .into(),
                );
            }
        }
        for DeclaredOutput { name, json_type, required, .. } in
            self.outputs.iter().filter(|_| submission.decision == Decision::Pass)
        {
            match submission.outputs.get(name) {
                None if !required => {}
                None => return Err(format!("`outputs.{name}` is missing: give it as a JSON {json_type}")),
                Some(value) if type_of(value) == json_type => {}
                Some(_) => return Err(format!("`outputs.{name}` must be a JSON {json_type}")),
            }
        }
        *self.verdict() = Some(submission);
        Ok(())
    }

    async fn pass_on(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let asked = task_tools::asked_by(name, arguments)?.or(memory_tools::asked_by(name, arguments)?);
        let asked = asked.ok_or_else(|| format!("this runner cannot carry out `{name}`"))?;
        (self.line)(asked).await
    }

    fn schema(&self) -> JsonObject {
        let mut schema = Value::from(schema_of::<Submission>());
        for DeclaredOutput { name, json_type, description, .. } in self.outputs.iter() {
            schema["properties"]["outputs"]["properties"][name] =
                json!({ "type": json_type, "description": description });
        }
        schema.as_object().cloned().unwrap_or_default()
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.was_listed.store(true, Ordering::Relaxed);
        let mut tools = vec![Tool::new(SUBMIT_VERDICT, DESCRIPTION, self.schema())];
        if self.may_ask {
            tools.push(Tool::new(ASK, ASK_DESCRIPTION, schema_of::<Question>()));
        }
        tools.extend_from_slice(&self.remote);
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default().into();
        let answer = match &*request.name {
            SUBMIT_VERDICT => self.submit(&arguments).map(|()| "Your verdict is recorded.".to_owned()),
            ASK if self.may_ask => self
                .ask(&arguments)
                .map(|()| "It is asked. End your turn now: the answer is your next message.".to_owned()),
            name if self.remote.iter().any(|tool| tool.name == name) => self.pass_on(name, &arguments).await,
            other => return Err(ErrorData::invalid_params(format!("there is no tool `{other}`"), None)),
        };
        let result = match answer {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(problem) => {
                CallToolResult::error(vec![ContentBlock::text(format!("That was not recorded: {problem}."))])
            }
        };
        Ok(result.into())
    }
}

pub fn may_ask(agent: &Agent) -> bool {
    agent.denied_tools().all(|kind| kind != ToolKind::Ask)
}

pub(crate) fn schema_of<T: JsonSchema>() -> JsonObject {
    let generator = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().as_object().cloned().unwrap_or_default();
    // Some providers refuse a tool without.
    schema.entry("properties").or_insert(json!({}));
    schema
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
