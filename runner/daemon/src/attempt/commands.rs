//! The commands of a process job, with their environment and the files that they are given.
//!
//! Scripts and prompts reach the sandbox as files, and values as variables. None is ever part of a
//! command line.

use std::fs::File;
use std::os::fd::OwnedFd;

use baton_proto::token::AccessToken;
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Script, SecretValues};
use baton_sandbox::{Command, Mount};
use tracing::Span;

use super::agent::Turns;
use super::answers::{OUTPUT, VERDICT};
use super::probe::RuntimeChecks;
use super::process::Process;
use super::terminal::Keyboard;
use super::{Error, Result};
use crate::cell::{ANSWERS, API_PORT};

/// In the attempt's folder.
pub(super) const FORCED_FILES: &str = "forced";
pub(super) const TOKEN_VARIABLE: &str = "BATON_TOKEN";
const SCRIPT: &str = "/baton/script";
const SETUP: &str = "/baton/setup";
const FEEDBACK: &str = "/baton/feedback";

/// The node's index is the node's to spoil, so it is read in the sandbox.
const LIST_FORCED: [&str; 6] = ["git", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];

pub(super) struct Commands {
    pub setup: Option<Command>,
    pub main: Main,
    /// Lists the ignored files that the node has added to git, and the file that takes the list.
    pub list_forced: Option<(Command, File)>,
}

pub(super) enum Main {
    Script(Command),
    /// With its side of the terminal.
    Shell(Command, OwnedFd),
    Agent(Box<Turns>),
    Probe(RuntimeChecks),
}

impl Process<'_> {
    pub(super) async fn commands(&mut self) -> Result<Commands> {
        let (job, folder) = (self.job, &self.attempt.folder);
        self.add_variables();
        self.add_file(FEEDBACK, &job.feedback);
        let setup = job.setup.as_ref().map(|setup| self.script_command(setup, SETUP));
        let main = match &job.program {
            Some(Program::Script(script)) => match (self.script_command(script, SCRIPT), &job.terminal) {
                (command, None) => Main::Script(command),
                (command, Some(terminal)) => {
                    let (keyboard, own_side) =
                        Keyboard::open(self.attempt.host().user, terminal.size.unwrap_or_default())?;
                    self.keyboard = Some(keyboard);
                    Main::Shell(command, own_side)
                }
            },
            Some(Program::Agent(agent)) => Main::Agent(self.prepare_agent(agent).await?.into()),
            Some(Program::Probe(probe)) => Main::Probe(self.runtime_checks(probe)),
            None => return Err(Error::Failed("this runner does not know the kind of program: upgrade it".into())),
        };
        let list_forced = match job.keep_changes {
            true => Some((
                self.cell.command(LIST_FORCED.map(str::to_owned).into()),
                File::create(folder.join(FORCED_FILES))?,
            )),
            false => None,
        };
        Ok(Commands { setup, main, list_forced })
    }

    fn add_variables(&mut self) {
        let plan = &self.attempt.plan;
        let answer_file = |(variable, file)| (variable, format!("{}/{file}", ANSWERS.inside));
        let own = [
            ("BATON_RUN", plan.run.clone()),
            ("BATON_NODE", plan.node.clone()),
            ("BATON_ATTEMPT", plan.number.to_string()),
            answer_file(OUTPUT),
            answer_file(VERDICT),
            ("BATON_FEEDBACK", FEEDBACK.to_owned()),
            ("TRACEPARENT", baton_trace::handed_on(&Span::current(), &plan.traceparent)),
        ];
        self.cell.env.extend(self.job.env.clone());
        let SecretValues { variables, api_secret, .. } = self.job.secrets.clone().unwrap_or_default();
        self.cell.env.extend(variables);
        self.cell.env.extend(own.map(|(name, value)| (name.to_owned(), value)));
        if !api_secret.is_empty() {
            self.open_way_to_api(api_secret);
        }
    }

    fn open_way_to_api(&mut self, secret: String) {
        let (address, ca) = self.attempt.surroundings.line.destination();
        let settings = [
            ("BATON_SERVER", format!("127.0.0.1:{API_PORT}")),
            (TOKEN_VARIABLE, AccessToken { ca, secret }.to_string()),
            ("BATON_PROJECT", self.attempt.plan.project.clone()),
        ];
        self.cell.env.extend(settings.map(|(name, value)| (name.to_owned(), value)));
        self.cell.control_plane = Some(address);
    }

    pub(super) fn add_file(&mut self, path: &str, content: &str) {
        self.cell.mounts.push(Mount::File { target: path.into(), content: content.to_owned() });
    }

    fn script_command(&mut self, script: &Script, path: &str) -> Command {
        self.add_file(path, &script.text);
        self.cell.command(script.interpreter.iter().cloned().chain([path.to_owned()]).collect())
    }
}
