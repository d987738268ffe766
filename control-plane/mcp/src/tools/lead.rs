//! The tools of a chat's lead agent. They leave outputs, on which the SOP `chat` acts once the turn has ended.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use baton_proto::v1::DefinitionKind;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::{Described, Draft};
use crate::{Audience, Refusal, Result, Server};

const FILES: &str = "/baton/out/files";
const OWN_ROLES: &str = "/workspace/.baton/roles";
const MAX_DELEGATIONS: usize = 10;
const MAX_TITLE_CHARS: usize = 200;

pub struct Lead {
    /// The file that BATON_OUTPUT names.
    outputs: Mutex<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Outputs {
    delegations: Vec<Delegation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery: Option<Delivery>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Delegation {
    /// Such as developer, reviewer or qa.
    role: String,
    /// All that it needs to know. It has your files, and sees nothing of this conversation.
    prompt: String,
}

#[derive(Serialize, Deserialize)]
struct Delivery {
    sop: String,
    title: String,
    description: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shipment {
    to: Destination,
    /// One line, for the task, the commit and the pull request.
    title: String,
    /// What has changed and why, in Markdown.
    #[serde(default)]
    description: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "snake_case")]
enum Destination {
    Branch,
    PullRequest,
}

impl Lead {
    pub fn new(outputs: PathBuf) -> Self {
        Self { outputs: Mutex::new(outputs) }
    }
}

#[tool_router(router = lead_tools, vis = "pub(crate)")]
impl Server {
    /// Hands a part of the work to a role, as a child run on a copy of your files. It starts when you end your turn, and
    /// several work at once. Your next turn has their changes and their reports.
    #[tool]
    async fn delegate(&self, Parameters(delegation): Parameters<Delegation>) -> Result<String> {
        let (roles, role) = (self.definitions_of(DefinitionKind::Role).await?, &delegation.role);
        let is_known = roles.iter().any(|known| known.name == *role);
        if !is_known && !PathBuf::from(OWN_ROLES).join(format!("{role}.md")).is_file() {
            let roles: String = roles.iter().map(Described::line).collect();
            return Err(Refusal(format!("there is no role `{role}`. These are the roles:\n{roles}")));
        }
        self.change_outputs(|outputs| match outputs.delegations.len() {
            MAX_DELEGATIONS.. => Err(Refusal(format!("a turn may delegate {MAX_DELEGATIONS} parts"))),
            _ => {
                outputs.delegations.push(delegation);
                Ok(())
            }
        })?;
        Ok("It starts when you end your turn.".to_owned())
    }

    /// Publishes all the changes of this chat as a branch or a pull request, when you end your turn. It becomes a task on
    /// the board, and the person is asked first. Calling it in a later turn updates the same branch.
    #[tool]
    async fn deliver(&self, Parameters(Shipment { to, title, description }): Parameters<Shipment>) -> Result<String> {
        if title.trim().is_empty() || title.trim().contains('\n') || title.chars().count() > MAX_TITLE_CHARS {
            return Err(Refusal(format!("`title` is one line, of up to {MAX_TITLE_CHARS} characters")));
        }
        let sop = match to {
            Destination::Branch => "ship-branch",
            Destination::PullRequest => "ship-pull-request",
        };
        self.change_outputs(|outputs| {
            outputs.delivery = Some(Delivery { sop: sop.to_owned(), title, description });
            Ok(())
        })?;
        Ok("Nothing is out yet. End your turn: Baton takes it from there, and shows the person how it goes.".to_owned())
    }

    /// Gives the person an SOP as a file, if it is valid. Otherwise it says what to mend.
    #[tool]
    async fn save_sop(&self, Parameters(draft): Parameters<Draft>) -> Result<String> {
        if !baton_sop::names::is_name(&draft.name) {
            return Err(Refusal(format!("that cannot be an SOP's name: {}", baton_sop::names::NAME_RULE)));
        }
        let warnings = self.warnings_about(&draft).await?;
        let path = format!("{FILES}/{}.yaml", draft.name);
        fs::create_dir_all(FILES).and_then(|()| fs::write(&path, draft.text))?;
        Ok(format!(
            "Saved as {path}. The person can put it into .baton/sops/, or into the console's designer.\n{warnings}"
        ))
    }

    fn change_outputs(&self, change: impl FnOnce(&mut Outputs) -> Result<()>) -> Result<()> {
        let Audience::Lead(lead) = &self.audience else { return Err("this is no chat".into()) };
        let path = lead.outputs.lock().unwrap_or_else(PoisonError::into_inner);
        let mut outputs = serde_json::from_slice(&fs::read(&*path).unwrap_or_default()).unwrap_or_default();
        change(&mut outputs)?;
        Ok(fs::write(&*path, serde_json::to_vec(&outputs).map_err(std::io::Error::from)?)?)
    }
}
