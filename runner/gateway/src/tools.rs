//! An agent's MCP server. It listens on one sandbox's loopback, and its tool takes no run or node, so
//! it can act on that attempt only.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use baton_proto::v1::DeclaredOutput;
use http_body_util::BodyExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::Tasks;
use crate::verdict::{Decision, Submission};

const SUBMIT_VERDICT: &str = "submit_verdict";
const DESCRIPTION: &str =
    "Gives your verdict on this step. Call it when you have decided; a later call replaces an earlier one.";
const MAX_REQUEST_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Tools {
    outputs: Arc<[DeclaredOutput]>,
    verdict: Arc<Mutex<Option<Submission>>>,
}

impl Tools {
    /// A pass must come with these outputs.
    pub fn new(outputs: &[DeclaredOutput]) -> Self {
        Self { outputs: outputs.into(), verdict: Arc::default() }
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

    /// Refusing it here lets the agent mend it, where later it would fail the node.
    fn submit(&self, arguments: &Value) -> Result<(), String> {
        let submission = Submission::parse(arguments)?;
        for DeclaredOutput { name, json_type, required, .. } in
            self.outputs.iter().filter(|_| submission.decision == Decision::Pass)
        {
            match submission.outputs.get(name) {
                None if !required => {}
                Some(value) if type_of(value) == json_type => {}
                _ => return Err(format!("`outputs.{name}` must be a JSON {json_type}")),
            }
        }
        *self.verdict() = Some(submission);
        Ok(())
    }

    fn schema(&self) -> JsonObject {
        let generator =
            SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
        let mut schema = generator.into_root_schema_for::<Submission>().to_value();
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
        Ok(ListToolsResult::with_all_items(vec![Tool::new(SUBMIT_VERDICT, DESCRIPTION, self.schema())]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != SUBMIT_VERDICT {
            return Err(ErrorData::invalid_params(format!("the only tool is `{SUBMIT_VERDICT}`"), None));
        }
        let result = match self.submit(&request.arguments.unwrap_or_default().into()) {
            Ok(()) => CallToolResult::success(vec![ContentBlock::text("Your verdict is recorded.")]),
            Err(problem) => {
                CallToolResult::error(vec![ContentBlock::text(format!("The verdict was not recorded: {problem}."))])
            }
        };
        Ok(result.into())
    }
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
