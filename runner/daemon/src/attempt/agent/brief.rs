//! The part of a prompt that needs the repository's code, which is parsed in the sandbox only.

use std::io::{Read, Seek};

use baton_agents::BATON_PROGRAM;
use baton_agents::brief::{Brief, Request};
use baton_sandbox::{Command, Sandbox, Streams};

use super::turns::Turns;
use crate::attempt::{Error, Result};

const COMMAND: [&str; 3] = [BATON_PROGRAM, "brief", "--for-runner"];
const MAX_BRIEF_BYTES: u64 = 8 << 20;
const MAX_PROBLEM_BYTES: u64 = 500;

impl Turns {
    /// Before `setup`, so that nothing of the repository has run yet. An agent can work without a brief.
    pub fn fetch_brief(&mut self, sandbox: &mut Sandbox) -> Result<()> {
        let Some(request) = self.request.take() else { return Ok(()) };
        match self.ask_for_brief(sandbox, &request) {
            Err(Error::Failed(problem)) => self.desk.warn(format!("its prompt has no brief: {problem}")),
            other => self.brief = other?,
        }
        Ok(())
    }

    fn ask_for_brief(&self, sandbox: &mut Sandbox, request: &Request) -> Result<Brief> {
        let scratch = || tempfile::tempfile_in(&self.folder);
        let (mut question, mut answer, mut complaint) = (scratch()?, scratch()?, scratch()?);
        serde_json::to_writer(&question, request).map_err(std::io::Error::from)?;
        question.rewind()?;
        let command = Command { argv: COMMAND.map(str::to_owned).into(), ..self.command.clone() };
        let (stdout, stderr) = (answer.try_clone()?.into(), complaint.try_clone()?.into());
        let code = sandbox.run(command, Streams { stdin: question.into(), stdout, stderr })?.code();
        if code == 0 {
            answer.rewind()?;
            let reader = std::io::BufReader::new(answer.take(MAX_BRIEF_BYTES));
            return serde_json::from_reader(reader).map_err(|error| Error::Failed(error.to_string()));
        }
        let mut said = Vec::new();
        complaint.rewind()?;
        complaint.take(MAX_PROBLEM_BYTES).read_to_end(&mut said)?;
        Err(Error::Failed(match String::from_utf8_lossy(&said).trim().trim_start_matches("error: ") {
            "" => format!("`baton brief` exited with code {code}"),
            problem => problem.to_owned(),
        }))
    }
}
