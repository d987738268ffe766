//! The commands of a process job, with their environment and the files that they are given.
//!
//! Scripts and prompts reach the sandbox as files, and values as variables. None is ever part of a
//! command line.

use std::collections::BTreeMap;
use std::fs::{self, File};

use baton_agents::{Launch, Runtime};
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Agent, ProcessJob, Script};
use baton_sandbox::{Command, Mount};

use super::layout::{ANSWERS, BIN, HOME_FOLDER, WORKSPACE};
use super::{Attempt, Error, Result};

/// Above the ports that the kernel hands out, and far from those that programs choose.
pub(super) const PROXY_PORT: u16 = 61_080;
pub(super) const MODEL_PORT: u16 = 61_081;

pub(super) const OUTPUT_FILE: &str = "output.json";
const SCRIPT: &str = "/baton/script";
const SETUP: &str = "/baton/setup";
const FEEDBACK: &str = "/baton/feedback";
const ROLE_PROMPT: &str = "/baton/role.md";

pub(super) struct Commands {
    pub setup: Option<Command>,
    pub main: Command,
    pub stdin: File,
    /// Set if the main command is an agent.
    pub runtime: Option<&'static dyn Runtime>,
    pub files: Vec<Mount>,
}

impl Attempt {
    pub(super) async fn commands(&self, job: &ProcessJob) -> Result<Commands> {
        let env = self.environment(job);
        let mut files = vec![file(FEEDBACK, &job.feedback)];
        files.extend(job.setup.iter().map(|setup| file(SETUP, &setup.text)));
        let setup = job.setup.as_ref().map(|setup| script_command(setup, SETUP, &env));
        match &job.program {
            Some(Program::Script(script)) => {
                files.push(file(SCRIPT, &script.text));
                let main = script_command(script, SCRIPT, &env);
                Ok(Commands { setup, main, stdin: File::open("/dev/null")?, runtime: None, files })
            }
            Some(Program::Agent(agent)) => {
                let unknown = || Error::Failed(format!("this runner does not know the runtime `{}`", agent.runtime));
                let runtime = baton_agents::runtime(&agent.runtime).ok_or_else(unknown)?;
                files.push(file(ROLE_PROMPT, &agent.role_prompt));
                self.restore_conversation(runtime, agent).await?;
                let prompt = self.folder.join("prompt");
                fs::write(&prompt, baton_agents::assemble(&agent.prompt))?;
                let main = agent_command(runtime, agent, env);
                Ok(Commands { setup, main, stdin: File::open(prompt)?, runtime: Some(runtime), files })
            }
            None => Err(Error::Failed("this runner does not know the kind of program: upgrade it".into())),
        }
    }

    fn environment(&self, job: &ProcessJob) -> BTreeMap<String, String> {
        let mut env = self.host.view.env.clone();
        env.entry("PATH".to_owned()).or_default().insert_str(0, &format!("{BIN}:"));
        let proxy = format!("http://127.0.0.1:{PROXY_PORT}");
        for (name, value) in
            [("HTTP_PROXY", proxy.as_str()), ("HTTPS_PROXY", &proxy), ("NO_PROXY", "localhost,127.0.0.1,::1")]
        {
            env.insert(name.to_owned(), value.to_owned());
            env.insert(name.to_lowercase(), value.to_owned());
        }
        env.extend(job.env.clone());
        let own = [
            ("BATON_RUN", self.plan.run.clone()),
            ("BATON_NODE", self.plan.node.clone()),
            ("BATON_ATTEMPT", self.plan.number.to_string()),
            ("BATON_OUTPUT", format!("{}/{OUTPUT_FILE}", ANSWERS.inside)),
            ("BATON_FEEDBACK", FEEDBACK.to_owned()),
        ];
        env.extend(own.map(|(name, value)| (name.to_owned(), value)));
        env
    }

    async fn restore_conversation(&self, runtime: &dyn Runtime, agent: &Agent) -> Result<()> {
        let Some(conversation) = &agent.conversation else { return Ok(()) };
        let home = self.path_of(HOME_FOLDER);
        let path = home.join(runtime.conversation_file(&conversation.session));
        fs::create_dir_all(path.parent().unwrap_or(&home))?;
        self.remote.download(&conversation.digest, &path).await?;
        self.give(home).await
    }
}

fn file(path: &str, content: &str) -> Mount {
    Mount::File { target: path.into(), content: content.to_owned() }
}

fn script_command(script: &Script, path: &str, env: &BTreeMap<String, String>) -> Command {
    let argv = script.interpreter.iter().cloned().chain([path.to_owned()]).collect();
    Command { argv, env: env.clone(), working_folder: WORKSPACE.inside.into() }
}

fn agent_command(runtime: &dyn Runtime, agent: &Agent, mut env: BTreeMap<String, String>) -> Command {
    let invocation = runtime.invocation(&Launch {
        model: Some(agent.model.as_str()).filter(|model| !model.is_empty()),
        role_prompt_file: ROLE_PROMPT,
        session: agent.conversation.as_ref().map(|conversation| conversation.session.as_str()),
        gateway_url: &format!("http://127.0.0.1:{MODEL_PORT}"),
        subscription: agent.access.as_ref().is_some_and(|access| access.subscription),
    });
    env.extend(invocation.env);
    Command { argv: invocation.argv, env, working_folder: WORKSPACE.inside.into() }
}
