//! Baton's own tool loop, for people with a key and no CLI. Its code is in the crate `baton-driver`.

use baton_proto::v1::Provider;
use baton_proto::v1::agent_event::Kind;

use crate::native::{self, CONVERSATIONS, Settings};
use crate::{ALL_TOOLS, Invocation, Launch, Progress, Reads, Runtime, Traits, with_key};

pub(crate) struct Api;

impl Runtime for Api {
    fn traits(&self) -> Traits {
        Traits {
            program: None,
            providers: [Provider::Anthropic, Provider::Openai, Provider::OpenaiCompatible].map(with_key).into(),
            tool_prefix: Some(""),
            deniable_tools: ALL_TOOLS,
            takes_system_prompt: true,
            takes_effort: true,
            reads_instructions: Reads::Never,
            ..Traits::of("api", "", &[&format!("{CONVERSATIONS}/*.jsonl")])
        }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        launch.model_or_default()?;
        native::invocation(&Settings { launch: launch.clone(), acp: None }, session)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        native::read(line, progress)
    }
}
