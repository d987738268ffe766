//! A person's terminal on a node's files. Like a diff, it is an attempt of the run that the engine knows nothing of.

use std::sync::Arc;
use std::time::Duration;

use async_stream::try_stream;
use baton_engine::lease::Phase;
use baton_engine::placement::Demand;
use baton_engine::{Event, Job, NodeKey, Outcome, ProcessJob, Program, Refusal, Terminal, TerminalSize, Workspace};
use baton_sop::Script;
use baton_store::attempts::Attempt;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;

use crate::access::{Action, Right};
use crate::audit::Act;
use crate::retention::check_snapshots;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Input, LogKind, Result, RunView, fleet, ids};

const SCRIPT: &str = "command -v bash > /dev/null && exec bash\nexec sh\n";
const LONGEST: Duration = Duration::from_secs(12 * 3600);
const MAX_KEY_BYTES: usize = 32 << 10;
const MAX_INPUTS: u32 = 1_000_000;

pub struct NewShell {
    pub run: String,
    pub node: String,
    pub term: String,
    pub size: TerminalSize,
    /// Empty for none.
    pub request_id: String,
}

pub enum ShellNews {
    Printed(Bytes),
    /// Whether it has changed the files, or why they were not kept.
    Ended(std::result::Result<bool, String>),
}

struct Shell {
    attempt: Attempt,
    node: NodeKey,
    given: Workspace,
}

impl ControlPlane {
    /// Returns its id.
    pub async fn open_shell(&self, caller: &Caller, new: NewShell) -> Result<String> {
        let view = self.run_for_a_shell(caller, &new.run).await?;
        let node = self.key_of(&view, &new.node).await?;
        if view.pinned.procedure.is_fan(node) {
            return Err(Refusal::HasInstances(new.node).into());
        }
        let mut work = self.begin().await?;
        let run = work.lock_run(&new.run).await?;
        let id = ids::made_by_request(caller, &run.row.id, &new.request_id)?;
        if work.db.attempt(&id).await?.is_some() {
            return Ok(id);
        }
        check_snapshots(&run.row)?;
        work.authorize_detour(caller, &run.row).await?;
        let job = Job::Process(work.job_for_shell(caller, &view, node, &new).await?.into());
        let fleet = fleet::read_fleet(&mut work.db, Default::default(), work.now).await?;
        if let Err(obstacle) = fleet.check(&Demand::of(&job, run.row.owner(), run.row.priority, None)) {
            return Err(Error::Refused(format!("a shell runs on a runner, and {obstacle}")));
        }
        work.enqueue_as(&id, &run, None, None, &job).await?;
        work.record(caller, &run.row.project, Act::ShellOpened, &run.row.id, &format!("on `{}`: {id}", new.node))
            .await?;
        work.commit().await.map(|()| id)
    }

    pub async fn write_shell(&self, caller: &Caller, id: &str, number: u32, input: Input) -> Result<()> {
        if matches!(&input, Input::Keys(keys) if keys.len() > MAX_KEY_BYTES) || !(1..=MAX_INPUTS).contains(&number) {
            return Err(Error::Invalid(format!(
                "a shell takes {MAX_INPUTS} inputs, of {} KiB each",
                MAX_KEY_BYTES >> 10
            )));
        }
        self.shell_of(caller, id).await?;
        let mut work = self.begin().await?;
        if let Some(attempt) = work.db.lock_attempt(id).await?.filter(|attempt| attempt.hold.phase != Phase::Ended) {
            work.send_input(&attempt, number, &input).await?;
        }
        work.commit().await
    }

    pub async fn read_shell(
        self: Arc<Self>,
        caller: &Caller,
        id: String,
        offset: u64,
    ) -> Result<BoxStream<'static, Result<ShellNews>>> {
        let (attempt, caller) = (self.shell_of(caller, &id).await?.attempt, caller.clone());
        let mut pieces = self.clone().follow_log(attempt, LogKind::Output, offset, true);
        let news = try_stream! {
            while let Some(piece) = pieces.next().await {
                yield ShellNews::Printed(piece?.data);
            }
            let shell = self.shell_of(&caller, &id).await?;
            yield ShellNews::Ended(shell.files_left().map(|left| !left.same_files(&shell.given)));
        };
        Ok(news.boxed())
    }

    pub async fn hand_over_shell(&self, caller: &Caller, id: &str) -> Result<()> {
        let shell = self.shell_of(caller, id).await?;
        let after =
            shell.files_left().map_err(|why| Error::Refused(format!("the shell has left no files: {why}")))?.clone();
        let mut work = self.begin().await?;
        let mut run = work.lock_run(&shell.attempt.run).await?;
        check_snapshots(&run.row)?;
        work.check_still_followed(&run).await?;
        work.authorize_detour(caller, &run.row).await?;
        let detail = format!("to `{}`: {id}", run.pinned.procedure.name(shell.node));
        work.apply(&mut run, caller.principal(), Event::HandedOver { node: shell.node, before: shell.given, after })
            .await?;
        work.record(caller, &run.row.project, Act::ShellHandedOver, &run.row.id, &detail).await?;
        work.commit().await
    }

    async fn run_for_a_shell(&self, caller: &Caller, id: &str) -> Result<RunView> {
        let view = self.steerable_run(caller, id).await?;
        caller.authorize(Action::In(&view.row.project, Right::OpenShells)).map(|()| view)
    }

    /// Its user's rights are checked anew with each key.
    async fn shell_of(&self, caller: &Caller, id: &str) -> Result<Shell> {
        caller.authorize(Action::LookAround)?;
        let (mut db, missing) = (self.store.read().await?, || Error::NotFound("you have no shell with this id".into()));
        let attempt = db.attempt(id).await?.ok_or_else(missing)?;
        check_snapshots(&db.run(&attempt.run).await?.ok_or_else(missing)?)?;
        let Job::Process(job) = db.job(id).await? else { return Err(missing()) };
        drop(db);
        let terminal = job.terminal.filter(|terminal| terminal.user == caller.name()).ok_or_else(missing)?;
        self.run_for_a_shell(caller, &attempt.run).await?;
        Ok(Shell { attempt, node: terminal.node, given: job.input })
    }
}

impl Shell {
    fn files_left(&self) -> std::result::Result<&Workspace, String> {
        let result = self.attempt.result.as_ref().ok_or("it has not ended")?;
        let patch = result.patch.as_ref().filter(|_| result.ending.outcome == Outcome::Passed);
        patch.map(|patch| &patch.workspace).ok_or_else(|| result.ending.reason.clone())
    }
}

impl Work<'_> {
    /// It has the node's surroundings, but neither its secrets nor its caches.
    async fn job_for_shell(
        &mut self,
        caller: &Caller,
        view: &RunView,
        node: NodeKey,
        new: &NewShell,
    ) -> Result<ProcessJob> {
        let state = self.db.node(&view.row.id, node).await?.unwrap_or_default();
        let [input] = state.work() else {
            return Err(Error::Refused(format!(
                "`{}` has no files to work on: its status is {}",
                new.node, state.status
            )));
        };
        let process = view.node(node).process();
        let script = Script { text: SCRIPT.to_owned(), interpreter: vec!["sh".to_owned()] };
        let mut job = ProcessJob {
            sandbox: process.map(|process| process.sandbox.clone()).unwrap_or_default(),
            runs_on: process.map(|process| process.runs_on.clone()).unwrap_or_default(),
            timeout: LONGEST,
            keep_changes: true,
            terminal: Some(Terminal { user: caller.name().to_owned(), node, size: new.size }),
            ..ProcessJob::bare(input.clone(), Program::Script(script))
        };
        if let Some(latest) = self.db.node_attempts(&view.row.id, node..=node).await?.pop()
            && let Job::Process(own) = self.db.job(&latest.attempt.id).await?
        {
            (job.env, job.ancestors, job.feedback) = (own.env, own.ancestors, own.feedback);
        }
        job.env.insert("TERM".to_owned(), new.term.chars().filter(char::is_ascii_graphic).take(64).collect());
        job.env.insert("PS1".to_owned(), format!("{}:$PWD$ ", view.pinned.procedure.name(node)));
        Ok(job)
    }
}
