//! The commands of a process job, with their environment and the files that they are given.
//!
//! Scripts and prompts reach the sandbox as files, and values as variables. None is ever part of a
//! command line.

use std::fs::{self, File};

use baton_agents::{Launch, Runtime, Session};
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Agent, Script};
use baton_sandbox::{Command, Mount};
use baton_workspace::files;

use super::answers::{OUTPUT, VERDICT};
use super::process::Process;
use super::{Error, Result};
use crate::cell::{ANSWERS, HOME_FOLDER, MODEL_PORT, TOOLS_PORT};

/// In the attempt's folder.
pub(super) const FORCED_FILES: &str = "forced";
const SCRIPT: &str = "/baton/script";
const SETUP: &str = "/baton/setup";
const FEEDBACK: &str = "/baton/feedback";
const ROLE_PROMPT: &str = "/baton/role.md";

/// The node's index is the node's to spoil, so it is read in the sandbox.
const LIST_FORCED: [&str; 6] = ["git", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];

pub(super) struct Commands {
    pub setup: Option<Command>,
    pub main: Command,
    pub stdin: File,
    /// Runs if an agent that owes a verdict ends without one, with its stdin.
    pub reminder: Option<(Command, File)>,
    /// Lists the ignored files that the node has added to git, and the file that takes the list.
    pub list_forced: Option<(Command, File)>,
}

impl Process<'_> {
    pub(super) async fn commands(&mut self) -> Result<Commands> {
        let (job, folder) = (self.job, &self.attempt.folder);
        self.add_variables();
        self.add_file(FEEDBACK, &job.feedback);
        let setup = job.setup.as_ref().map(|setup| self.script_command(setup, SETUP));
        let (main, stdin, reminder) = match &job.program {
            Some(Program::Script(script)) => (self.script_command(script, SCRIPT), File::open("/dev/null")?, None),
            Some(Program::Agent(agent)) => {
                let runtime = self.prepare_agent(agent).await?;
                let (tool, saved) = (runtime.verdict_tool(), agent.conversation.as_ref());
                let mut prompt = agent.prompt.clone();
                let mut reminder = None;
                if agent.owes_verdict {
                    prompt.push(baton_agents::verdict_section(tool, &job.outputs));
                    let stdin = self.stdin_with("reminder", &baton_agents::reminder(tool))?;
                    reminder = Some((self.agent_command(runtime, agent, Session::Latest), stdin));
                }
                let session = saved.map_or(Session::New, |conversation| Session::Saved(&conversation.session));
                let stdin = self.stdin_with("prompt", &baton_agents::assemble(&prompt))?;
                (self.agent_command(runtime, agent, session), stdin, reminder)
            }
            None => return Err(Error::Failed("this runner does not know the kind of program: upgrade it".into())),
        };
        let list_forced = match job.keep_changes {
            true => Some((
                self.cell.command(LIST_FORCED.map(str::to_owned).into()),
                File::create(folder.join(FORCED_FILES))?,
            )),
            false => None,
        };
        Ok(Commands { setup, main, stdin, reminder, list_forced })
    }

    fn stdin_with(&self, name: &str, text: &str) -> Result<File> {
        let path = self.attempt.folder.join(name);
        fs::write(&path, text)?;
        Ok(File::open(path)?)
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
        ];
        self.cell.env.extend(self.job.env.clone());
        self.cell.env.extend(self.job.secrets.clone().unwrap_or_default().variables);
        self.cell.env.extend(own.map(|(name, value)| (name.to_owned(), value)));
    }

    fn add_file(&mut self, path: &str, content: &str) {
        self.cell.mounts.push(Mount::File { target: path.into(), content: content.to_owned() });
    }

    fn script_command(&mut self, script: &Script, path: &str) -> Command {
        self.add_file(path, &script.text);
        self.cell.command(script.interpreter.iter().cloned().chain([path.to_owned()]).collect())
    }

    async fn prepare_agent(&mut self, agent: &Agent) -> Result<&'static dyn Runtime> {
        let unknown = || Error::Failed(format!("this runner does not know the runtime `{}`", agent.runtime));
        let runtime = *self.runtime.insert(baton_agents::runtime(&agent.runtime).ok_or_else(unknown)?);
        if let Some(program) = self.attempt.host.toolchains.find(runtime.program()).filter(|_| self.cell.has_image()) {
            self.cell.add_program(runtime.program(), program);
        }
        self.add_file(ROLE_PROMPT, &agent.role_prompt);
        if let Some(conversation) = &agent.conversation {
            // HOME may hold a cache, which an earlier attempt wrote.
            let (home, file) = (self.cell.path_of(HOME_FOLDER), runtime.conversation_file(&conversation.session));
            let path = files::make_way(&home, &file)
                .map_err(|error| Error::Failed(format!("the place of its conversation {error}")))?;
            self.attempt.remote.download(&conversation.digest, &path).await?;
            self.cell.give_path(&home, &file)?;
        }
        Ok(runtime)
    }

    fn agent_command(&self, runtime: &dyn Runtime, agent: &Agent, session: Session<'_>) -> Command {
        let invocation = runtime.invocation(&Launch {
            model: Some(agent.model.as_str()).filter(|model| !model.is_empty()),
            role_prompt_file: ROLE_PROMPT,
            session,
            tools_url: &format!("http://127.0.0.1:{TOOLS_PORT}/mcp"),
            gateway_url: &format!("http://127.0.0.1:{MODEL_PORT}"),
            subscription: agent.access.as_ref().is_some_and(|access| access.subscription),
        });
        let mut command = self.cell.command(invocation.argv);
        command.env.extend(invocation.env);
        command
    }
}
