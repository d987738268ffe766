//! What an agent's attempt has beyond a script's: a runtime, a conversation, turns and a watchdog.

mod brief;
mod conversation;
mod desk;
mod events;
mod hang_up;
mod lines;
mod task;
mod turns;
mod watchdog;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use baton_agents::brief::{Brief, Request, Section, Span};
use baton_agents::{Invocation, Launch, OWN_SERVER, Reads, SYSTEM_PROMPT_FILE, Traits, prompt};
use baton_gateway::{ASK, SUBMIT_VERDICT, Tools, may_ask, memory_tools, task_tools};
use baton_proto::v1::{Agent, McpServer};
use baton_sandbox::Mount;
use baton_workspace::{files, live};

pub(super) use self::conversation::Occasion;
pub(super) use self::desk::Desk;
pub(super) use self::events::{EventRecorder, TurnEnds};
pub(super) use self::hang_up::until_hang_up;
pub(super) use self::turns::Turns;
pub(super) use self::watchdog::watch_over;
use super::process::Process;
use super::{Error, Result};
use crate::cell::{HOME_FOLDER, MODEL_PORT, TOOLS_PORT, WORKSPACE};

impl Process<'_> {
    /// Also gives the process its desk.
    pub(super) async fn prepare_agent(&mut self, agent: &Agent) -> Result<Turns> {
        let unknown = || Error::Failed(format!("this runner does not know the runtime `{}`", agent.runtime));
        let runtime = self.attempt.host().runtime(&agent.runtime).ok_or_else(unknown)?;
        let traits = runtime.traits();
        let launch = self.launch(agent, &traits);
        self.footprint.warnings.extend(traits.check(&launch).map_err(Error::Failed)?);
        let cannot_start = |problem| Error::Failed(format!("the runtime `{}` cannot start: {problem}", traits.name));
        let invocation = runtime.invocation(&launch, None).map_err(cannot_start)?;
        self.install(&invocation, &traits)?;
        self.hide(&invocation.hidden).await?;
        self.add_file(SYSTEM_PROMPT_FILE, &launch.system_prompt);
        for skill in &agent.skills {
            self.add_file(&prompt::skill_path(skill), &skill.instructions);
        }

        let verdict_tool = traits.tool(SUBMIT_VERDICT);
        let mut sections: Vec<_> = agent.prompt.iter().map(|it| Section::of(it.clone(), Span::Task)).collect();
        if !traits.takes_system_prompt {
            sections.insert(0, prompt::role_section(&launch.system_prompt));
        }
        let of_task: Vec<_> =
            agent.task.iter().flat_map(task_tools).filter_map(|tool| traits.tool(&tool.name)).collect();
        if !of_task.is_empty() {
            sections.push(prompt::task_tools_section(&of_task));
        }
        let for_memory: Vec<_> = memory_tools(agent).iter().filter_map(|tool| traits.tool(&tool.name)).collect();
        if !for_memory.is_empty() {
            sections.push(prompt::memory_tools_section(&for_memory));
        }
        if agent.owes_verdict {
            sections.push(prompt::verdict_section(verdict_tool.as_deref(), agent, &self.job.outputs));
        }
        let reminder = verdict_tool.filter(|_| agent.owes_verdict).map(|tool| prompt::reminder_section(&tool));

        let earlier = self.restore_conversation(agent).await?;
        let remote = &self.attempt.remote;
        let tools = Tools::new(agent, &self.job.outputs, task::line(remote.clone(), self.secrets.clone()));
        let thread = agent.task.map(|task| task::Thread { remote: remote.clone(), cursor: task.thread_cursor });
        let desk = Arc::new(Desk::new(remote.clone(), runtime, tools, agent, earlier.summary.clone()));
        self.desk = Some(desk.clone());
        let (folder, home) = (self.attempt.folder.clone(), self.cell.path_of(HOME_FOLDER));
        let (command, judges) = (self.cell.command(Vec::new()), !self.job.keep_changes);
        let wants_criteria = !agent.has_criteria && !agent.converses;
        // A conversation that goes on has its brief, but a judge has another change before it.
        let is_due = earlier.session.is_none() || judges;
        let request = is_due.then(|| Request { subject: agent.subject.clone(), wants_criteria, judges });
        let brief = Brief::default();
        Ok(Turns { desk, launch, command, folder, home, sections, request, brief, reminder, earlier, thread })
    }

    fn launch(&self, agent: &Agent, traits: &Traits) -> Launch {
        let own_server = McpServer { url: format!("http://127.0.0.1:{TOOLS_PORT}/mcp"), ..McpServer::default() };
        let mut mcp_servers = agent.mcp_servers.clone();
        mcp_servers.insert(OWN_SERVER.to_owned(), own_server);
        let ask_tool = traits.tool(ASK).filter(|_| may_ask(agent));
        let system_prompt = prompt::system_prompt(&agent.role_prompt, &agent.skills, ask_tool.as_deref());
        let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Launch {
            provider: agent.access.as_ref().map(|access| access.provider()),
            subscription: agent.access.as_ref().is_some_and(|access| access.subscription),
            gateway_url: format!("http://127.0.0.1:{MODEL_PORT}"),
            model: unless_empty(&agent.model),
            effort: unless_empty(&agent.effort),
            system_prompt: system_prompt + &self.unread_instructions(agent, traits),
            mcp_servers,
            denied_tools: agent.denied_tools().collect(),
            trusts_repository: agent.trusts_repository,
            variables: self.cell.env.keys().cloned().collect(),
        }
    }

    /// One of the files is often a link to the other, and is then left out.
    fn unread_instructions(&self, agent: &Agent, traits: &Traits) -> String {
        let read = |name: &str| {
            let mut start = Vec::new();
            let file = live::open(&self.cell.path_of(WORKSPACE), Path::new(name)).ok()?;
            file.take(2 * prompt::MAX_INSTRUCTION_BYTES as u64).read_to_end(&mut start).ok()?;
            Some(prompt::instructions(name, &String::from_utf8_lossy(&start)))
        };
        match (traits.reads_instructions, agent.trusts_repository) {
            (Reads::Always, _) | (Reads::IfTrusted, true) => String::new(),
            (Reads::Never, _) | (Reads::IfTrusted, false) => {
                prompt::INSTRUCTION_FILES.into_iter().filter_map(read).collect()
            }
        }
    }

    /// An image is given the host's.
    pub(super) fn add_program_of(&mut self, traits: &Traits) {
        let from_host = traits.program.as_deref().filter(|name| self.cell.has_image() && !name.contains('/'));
        if let Some(name) = from_host
            && let Some(file) = self.attempt.host().toolchains.find(name).filter(|file| !is_script(file))
        {
            self.cell.add_program(name, file);
        }
    }

    /// Gives the sandbox the runtime's program and settings.
    fn install(&mut self, invocation: &Invocation, traits: &Traits) -> Result<()> {
        self.add_program_of(traits);
        for (path, content) in &invocation.files {
            if path.starts_with('/') {
                self.add_file(path, content);
            } else {
                self.place_in(&self.cell.path_of(HOME_FOLDER), Path::new(path), |target| fs::write(target, content))?;
            }
        }
        Ok(())
    }

    /// They are still handed on as they are.
    async fn hide(&mut self, paths: &[&str]) -> Result<()> {
        let workspace = self.cell.path_of(WORKSPACE);
        let present: Vec<_> =
            paths.iter().copied().filter(|path| workspace.join(path).symlink_metadata().is_ok()).collect();
        if let Some(top) = self.repositories.first().filter(|_| !present.is_empty()) {
            top.checkout.overlook(&present).await?;
            self.cell.give_path(top.checkout.folder(), Path::new(".git/index"))?;
        }
        let targets = present.iter().map(|path| Path::new(WORKSPACE.inside).join(path));
        self.cell.mounts.extend(targets.map(|target| Mount::Hidden { target }));
        Ok(())
    }

    /// `root` may hold a cache, which an earlier attempt wrote.
    fn place_in(&self, root: &Path, relative: &Path, write: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
        let in_the_way = |error| Error::Failed(format!("the place for `{}` {error}", relative.display()));
        write(&files::make_way(root, relative).map_err(in_the_way)?)?;
        Ok(self.cell.give_path(root, relative)?)
    }
}

/// A script is of no use without its interpreter and its package, so an image must bring it.
fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok_and(|()| start == *b"#!")
}
