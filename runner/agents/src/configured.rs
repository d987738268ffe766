//! Runtimes that an operator defines: an Agent Client Protocol agent, or a plain command.

use std::collections::BTreeMap;

use baton_proto::v1::Provider;
use baton_proto::v1::agent_event::Kind;
use serde::Deserialize;

use crate::events::remark;
use crate::native::{self, Settings};
use crate::{Invocation, Launch, OWN_SERVER, PLACEHOLDER, Progress, Runtime, Traits, if_named, with_any_account};

/// A table `[runtimes.NAME]` of baton.toml.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Configuration {
    acp: Vec<String>,
    command: Vec<String>,
    providers: Vec<Provider>,
    env: BTreeMap<String, String>,
    /// Globs below HOME.
    conversation: Vec<String>,
}

pub(crate) struct Configured {
    name: String,
    configuration: Configuration,
}

impl Configured {
    /// The error completes a sentence about the table.
    pub fn new(name: &str, configuration: &Configuration) -> Result<Self, &'static str> {
        let Configuration { acp, command, providers, conversation, .. } = configuration;
        let is_below_home = |glob: &String| !glob.starts_with(['/', '~']) && !glob.contains("..");
        match (acp.first(), command.first()) {
            (Some(_), Some(_)) | (None, None) => {
                Err(r#"needs either `acp` or `command`, like `acp = ["agent", "acp"]`"#)
            }
            (Some(program), _) | (_, Some(program)) if program.contains(char::is_whitespace) => {
                Err(r#"has a command that no shell reads: list its words, like ["agent", "acp"]"#)
            }
            _ if providers.contains(&Provider::Unspecified) => Err("names a provider that there is not"),
            (None, _) if !conversation.is_empty() => Err("has a `conversation`, which a plain command cannot resume"),
            _ if !conversation.iter().all(is_below_home) => Err(r#"needs globs below HOME, like ".agent/sessions/**""#),
            _ => Ok(Self { name: name.to_owned(), configuration: configuration.clone() }),
        }
    }

    fn is_plain(&self) -> bool {
        self.configuration.acp.is_empty()
    }
}

impl Runtime for Configured {
    fn traits(&self) -> Traits {
        let Configuration { acp, command, providers, conversation, .. } = &self.configuration;
        Traits {
            name: self.name.clone(),
            program: acp.first().or(command.first()).cloned(),
            providers: providers.iter().map(|&provider| if_named(with_any_account(provider))).collect(),
            conversation_files: conversation.clone(),
            tool_prefix: (!self.is_plain()).then_some(""),
            is_plain: self.is_plain(),
            ..Traits::default()
        }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        let Configuration { acp, command, env, .. } = self.configuration.clone();
        let mut agent = match self.is_plain() {
            true => Invocation { argv: command, ..Invocation::default() },
            false => native::invocation(&Settings { launch: launch.clone(), acp: Some(acp) }, session)?,
        };
        // As each provider's SDK reads them.
        let variables = match launch.provider {
            Some(Provider::Anthropic) => Some(("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY")),
            Some(Provider::Openai | Provider::OpenaiCompatible) => Some(("OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY")),
            Some(Provider::Google) => Some(("GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY")),
            Some(Provider::Unspecified) | None => None,
        };
        if let Some((url, version, key)) = variables {
            agent.set(url, format!("{}{version}", launch.gateway_url));
            agent.set(key, PLACEHOLDER);
        }
        agent.set("BATON_MODEL", launch.model.as_deref().unwrap_or_default());
        agent.set("BATON_MCP_URL", launch.mcp_servers.get(OWN_SERVER).map_or("", |server| &server.url));
        agent.env.extend(env);
        Ok(agent)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        if self.is_plain() { vec![remark(&String::from_utf8_lossy(line))] } else { native::read(line, progress) }
    }
}
