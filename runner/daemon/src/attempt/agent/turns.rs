//! The runs of an agent's program in one sandbox: its work, a new start if its conversation cannot be
//! resumed, the comments that came meanwhile, and a reminder of its verdict.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use baton_agents::brief::{Brief, Prompt, Request, Section};
use baton_agents::{Launch, Progress, prompt};
use baton_sandbox::{Command, Exit};
use baton_workspace::live;

use super::conversation::Earlier;
use super::desk::{Desk, Turn};
use super::task::Thread;
use crate::attempt::sequence::Stage;
use crate::attempt::{Error, Result};

const NOT_RESUMED: &str = "its conversation could not be resumed, so a new one began from a summary";
const REAPED: &str = "the agent stayed on after its result, and was ended";
const MAX_PROMPT_PARTS: usize = 100;

pub(in crate::attempt) struct Turns {
    pub(super) desk: Arc<Desk>,
    pub(super) launch: Launch,
    /// Without its words.
    pub(super) command: Command,
    /// The attempt's, for prompts.
    pub(super) folder: PathBuf,
    pub(super) home: PathBuf,
    pub(super) sections: Vec<Section>,
    /// Set while its brief is still to be fetched.
    pub(super) request: Option<Request>,
    pub(super) brief: Brief,
    /// Set if it owes a verdict, and has a tool to give it with.
    pub(super) reminder: Option<Section>,
    pub(super) earlier: Earlier,
    pub(super) thread: Option<Thread>,
}

impl Turns {
    /// Blocks until the last turn has ended.
    pub fn run(mut self, stage: &mut Stage<'_>) -> Result<Exit> {
        let mut exit = match self.resume(stage)? {
            Some(exit) => exit,
            None => self.begin(stage)?,
        };
        while let Some(session) = self.session_after(exit) {
            let news = self.thread.as_mut().map(|thread| thread.news(stage)).transpose()?.flatten();
            let has_verdict = self.desk.tools.verdict().is_some();
            let section = match news {
                Some(comments) => prompt::comments_section(&comments, self.reminder.is_some()),
                None => match self.reminder.take_if(|_| !has_verdict) {
                    Some(reminder) => reminder,
                    None => break,
                },
            };
            exit = self.take(stage, Brief::default().assemble_with(&[section]), Some(session))?;
        }
        Ok(exit)
    }

    /// The conversation to go on with, if the last turn has ended well and has asked nothing.
    fn session_after(&self, exit: Exit) -> Option<String> {
        let can_go_on =
            self.desk.traits.can_resume() && self.desk.tools.question().is_none() && self.desk.judge(exit).is_ok();
        self.desk.story.borrow().progress.session.clone().filter(|_| can_go_on)
    }

    /// `None` if there is nothing to resume, or if the runtime gave up before any model had answered.
    fn resume(&self, stage: &mut Stage<'_>) -> Result<Option<Exit>> {
        let Some(session) = self.earlier.session.clone() else { return Ok(None) };
        let exit = self.take(stage, self.brief.news().assemble_with(&self.sections), Some(session))?;
        let is_providers = self.desk.story.borrow().progress.limit.is_some() || self.desk.has_provider_failed();
        if self.desk.judge(exit).is_ok() || self.desk.was_answered() || is_providers || stage.stopping().is_cancelled()
        {
            return Ok(Some(exit));
        }
        for file in &self.earlier.files {
            // They may be what it cannot read. One that is gone already is no trouble.
            let _ = live::remove(&self.home, file);
        }
        Ok(None)
    }

    fn begin(&self, stage: &mut Stage<'_>) -> Result<Exit> {
        let mut sections = self.sections.clone();
        if !self.earlier.summary.0.is_empty() {
            self.say(stage, NOT_RESUMED)?;
            sections.push(prompt::summary_section(&self.earlier.summary));
        }
        self.desk.story.send_modify(|story| story.prompt.clear());
        self.take(stage, self.brief.assemble_with(&sections), None)
    }

    fn take(&self, stage: &mut Stage<'_>, prompt: Prompt, session: Option<String>) -> Result<Exit> {
        let invocation = self.desk.runtime.invocation(&self.launch, session.as_deref()).map_err(Error::Failed)?;
        let mut command = Command { argv: invocation.argv, ..self.command.clone() };
        command.env.extend(invocation.env);
        let prompt_file = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&prompt_file, prompt.text)?;
        self.desk.story.send_modify(|story| {
            story.prompt.extend(prompt.parts);
            story.prompt.truncate(MAX_PROMPT_PARTS);
        });

        self.desk.story.send_modify(|story| (story.turn, story.progress) = (Turn::Running, Progress::of(session)));
        let exit = stage.run_main(command, File::open(&prompt_file)?);
        let mut turn = Turn::NotRunning;
        self.desk.story.send_modify(|story| std::mem::swap(&mut story.turn, &mut turn));
        if turn == Turn::Reaped {
            self.say(stage, REAPED)?;
            return Ok(Exit::Code(0));
        }
        exit
    }

    /// In the log, and among the attempt's warnings.
    fn say(&self, stage: &mut Stage<'_>, warning: &str) -> Result<()> {
        self.desk.warn(warning.to_owned());
        Ok(stage.log().write_all(format!("baton: {warning}\n").as_bytes())?)
    }
}
