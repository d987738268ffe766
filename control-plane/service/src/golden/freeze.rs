//! Makes a golden task of a run.

use baton_engine::learning::{Command, FrozenTask, Surroundings};
use baton_engine::{Job, NodeKey, NodeStatus, Outcome, ProcessJob, Program, RunStatus, Workspace};
use baton_sop::{Access, Node, NodeKind, Script};

use super::KEEP_SUITE;
use crate::audit::Act;
use crate::retention::check_snapshots;
use crate::runs::is_any_protected;
use crate::words::check_name;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, GoldenTask, Result, RunView};

const MAX_TASKS: usize = 200;
const MAX_COMMANDS: usize = 10;
/// The output by which a node says how a repository is tested.
const TEST_COMMAND: &str = "test";

#[derive(Default)]
pub struct NewGoldenTask {
    pub run: String,
    /// The agent's. `None` if the run has only one that changes files.
    pub node: Option<String>,
    /// `None` for its task's key, or else its run's id.
    pub name: Option<String>,
    /// They take the place of the run's own.
    pub commands: Vec<String>,
    pub protected: Vec<String>,
}

impl ControlPlane {
    pub async fn add_golden_task(&self, caller: &Caller, new: NewGoldenTask) -> Result<GoldenTask> {
        let run = self.run_for(caller, &new.run, KEEP_SUITE).await?;
        let node = match &new.node {
            Some(name) => Some(self.key_of(&run, name).await?),
            None => None,
        };
        let (project, spec) = (&run.row.project, run.spec());
        let name = new.name.clone().or(spec.task.as_ref().map(|task| task.key.clone())).unwrap_or(run.row.id.clone());
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        work.check_room(project, &name).await?;
        check_snapshots(&work.lock_run(&run.row.family).await?.row)?;
        let node = match node {
            Some(node) => node,
            None => work.only_maker(&run).await?,
        };
        let (role, task) = work.freeze(&run, node, new).await?;
        let golden = GoldenTask {
            project: project.clone(),
            name,
            role,
            family: run.row.family.clone(),
            keeper: work.insert_keeper(project).await?,
            task,
            extras: spec.extras.clone(),
            repositories: spec.repositories(),
            added_by: caller.name().to_owned(),
            add_time: work.now,
        };
        for holder in &work.db.holders_of_work(&golden.family).await? {
            work.db.insert_hold(project, &golden.keeper, holder).await?;
        }
        work.db.insert_golden_task(&golden).await?;
        work.record(caller, project, Act::GoldenTaskAdded, &golden.name, &run.row.id).await?;
        work.commit().await.map(|()| golden)
    }
}

impl Work<'_> {
    async fn check_room(&mut self, project: &str, name: &str) -> Result<()> {
        check_name("a golden task", name)?;
        let suite = self.db.golden_tasks(project).await?;
        if suite.iter().any(|task| task.name == name) {
            return Err(Error::Refused(format!(
                "`{name}` is a golden task already: remove it, or pass another `--name`"
            )));
        }
        match suite.len() < MAX_TASKS {
            true => Ok(()),
            false => Err(Error::Refused(format!("a project may have {MAX_TASKS} golden tasks: remove some"))),
        }
    }

    async fn only_maker(&mut self, run: &RunView) -> Result<NodeKey> {
        let nodes = self.db.all_nodes(&run.row.id).await?;
        let is_maker = |node: &Node| matches!(node.kind, NodeKind::Agent { .. }) && node.workspace == Access::Write;
        let makers = nodes.iter().filter(|(key, state)| state.attempts > 0 && is_maker(run.node(**key)));
        let children: Vec<_> = nodes.values().filter_map(|state| state.child_runs.last().cloned()).collect();
        let problem = match &makers.map(|(key, _)| *key).collect::<Vec<_>>()[..] {
            &[only] => return Ok(only),
            [] if children.is_empty() => "no agent has changed files in this run: name another".to_owned(),
            [] => format!("this run's agents are in the runs that it called: name one of {}", children.join(", ")),
            several => {
                let names: Vec<_> = several.iter().map(|key| run.name(*key)).collect();
                format!("several agents have changed files in this run: pass `--node` one of {}", names.join(", "))
            }
        };
        Err(Error::Refused(problem))
    }

    /// Also returns the agent's role.
    async fn freeze(&mut self, run: &RunView, node: NodeKey, new: NewGoldenTask) -> Result<(String, FrozenTask)> {
        let first = self.jobs_of(run, node).await?.into_iter().next().map(|(job, _)| job);
        let Some(job @ ProcessJob { program: Program::Agent(assignment), keep_changes: true, .. }) = &first else {
            return Err(Error::Refused(format!(
                "`{}` is no agent that has worked on files: name another",
                run.name(node)
            )));
        };
        let (mut commands, mut solution) = self.judges_of(run, node).await?;
        let mut given = new.commands;
        given.retain(|command| !command.trim().is_empty());
        if given.is_empty() && commands.is_empty() {
            given.extend(self.test_command_of(run).await?);
        }
        if !given.is_empty() {
            let command = |text| Command { script: Script::in_bash(text), surroundings: Surroundings::of(job) };
            commands = given.into_iter().map(command).collect();
            solution = solution.or(self.accepted_work(run, node).await?);
        }
        if !(1..=MAX_COMMANDS).contains(&commands.len()) {
            let count = commands.len();
            return Err(Error::Refused(format!(
                "a golden task has 1 to {MAX_COMMANDS} commands, and this would have {count}: give them with `--judge`"
            )));
        }
        let secrets = commands.iter().flat_map(|command| &command.surroundings.secrets).chain(&job.secrets);
        if is_any_protected(&mut self.db, &run.row.project, secrets.cloned().collect()).await? {
            return Err(Error::Refused(
                "its nodes have a protected secret, which no trial is given: name another run".into(),
            ));
        }
        let task = self.db.task_of_run(&run.row.family).await?.map(|task| task.brief).unwrap_or_default();
        let frozen = FrozenTask::new(job, assignment, &task.criteria, commands);
        Ok((
            assignment.role.clone(),
            FrozenTask { solution, attachments: task.attachments, protected: new.protected, ..frozen },
        ))
    }

    /// The scripts that have judged the agent's work, and the files that they all passed last, if they did.
    async fn judges_of(&mut self, run: &RunView, agent: NodeKey) -> Result<(Vec<Command>, Option<Workspace>)> {
        let (mut commands, mut passed) = (Vec::new(), Vec::new());
        for key in scripts_after(run, agent) {
            let Some((job, outcome)) = self.jobs_of(run, key).await?.pop() else { continue };
            commands.extend(Command::of(&job));
            passed.push((outcome == Some(Outcome::Passed)).then_some(job.input));
        }
        Ok((commands, passed.into_iter().collect::<Option<Vec<_>>>().and_then(|mut all| all.pop())))
    }

    /// Oldest first, each with its outcome.
    async fn jobs_of(&mut self, run: &RunView, node: NodeKey) -> Result<Vec<(ProcessJob, Option<Outcome>)>> {
        let mut jobs = Vec::new();
        for found in self.db.node_attempts(&run.row.id, node..=node).await? {
            if let Job::Process(job) = self.db.job(&found.attempt.id).await? {
                jobs.push((*job, found.attempt.result.map(|result| result.ending.outcome)));
            }
        }
        Ok(jobs)
    }

    async fn test_command_of(&mut self, run: &RunView) -> Result<Option<String>> {
        let nodes = self.db.all_nodes(&run.row.id).await?.into_iter();
        let mut scripts = nodes.filter(|(key, _)| matches!(run.node(*key).kind, NodeKind::Run { .. }));
        let command =
            scripts.find_map(|(_, state)| Some(state.round.result?.outputs.get(TEST_COMMAND)?.as_str()?.to_owned()));
        Ok(command.filter(|command| !command.trim().is_empty()))
    }

    /// What the agent made last, if its run has succeeded or waits for people.
    async fn accepted_work(&mut self, run: &RunView, agent: NodeKey) -> Result<Option<Workspace>> {
        let is_accepted = matches!(run.row.state.status, RunStatus::Succeeded | RunStatus::Waiting);
        let state =
            self.db.node(&run.row.id, agent).await?.filter(|it| is_accepted && it.status == NodeStatus::Succeeded);
        Ok(state.and_then(|state| state.round.result).map(|result| result.workspace))
    }
}

/// Those that can send work back, or else any. Whatever may act outside its sandbox is left out.
fn scripts_after(run: &RunView, agent: NodeKey) -> Vec<NodeKey> {
    let (sop, graph) = (run.sop(), &run.sop().graph);
    let is_gate = |index| matches!(sop.node(index).kind, NodeKind::Approval { .. } | NodeKind::Deliver(_));
    let is_harmless = |index: &usize| {
        let node = sop.node(*index);
        let NodeKind::Run { process, .. } = &node.kind else { return false };
        let is_plain = node.flow.repeatable && node.flow.lock.is_none() && node.environment.is_none();
        let is_behind_a_gate = graph.ancestors(*index).any(|it| is_gate(it) && graph.comes_before(agent.index(), it));
        node.workspace == Access::Read && process.permissions.is_empty() && is_plain && !is_behind_a_gate
    };
    let mut scripts: Vec<_> = graph.descendants([agent.index()]).filter(is_harmless).map(NodeKey::from).collect();
    if scripts.iter().any(|key| run.node(*key).on_reject.is_some()) {
        scripts.retain(|key| run.node(*key).on_reject.is_some());
    }
    scripts.sort();
    scripts
}
