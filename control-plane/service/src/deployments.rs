//! The record of what was deployed where, which a release reads to know what is new and what to roll back to.

use baton_sop::names;
use baton_store::deployments::DeploymentQuery;
use baton_store::specs::RunSpec;

use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::runs::is_by_maintainer;
use crate::words::check_name;
use crate::{Caller, Contents, ControlPlane, Deployment, DeploymentState, Error, Page, PageRequest, Result, Task};

const MAX_NOTES_BYTES: usize = 64 << 10;
const MAX_TASKS: usize = 5000;
const MAX_COMMITS: usize = 5000;

impl ControlPlane {
    /// The commit is the one that the calling node's run started from.
    pub async fn record_deployment(
        &self,
        caller: &Caller,
        (project, environment): (&str, String),
        contents: Contents,
        state: DeploymentState,
    ) -> Result<()> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::StartRuns))?;
        let Some(run) = caller.run() else {
            return Err(Error::Invalid("a deployment is recorded by a node of the run that makes it".into()));
        };
        check_contents(&environment, &contents)?;
        let mut work = self.begin().await?;
        let run = work.lock_run(run).await?;
        let deployment = Deployment {
            serial: 0,
            project: project.to_owned(),
            run: run.row.id.clone(),
            commit: run.pinned.spec.base.0.first().map(|checkout| checkout.commit.clone()).unwrap_or_default(),
            is_trusted: is_trusted(&run.pinned.spec),
            update_time: work.now,
            environment,
            contents,
            state,
        };
        work.db.put_deployment(&deployment).await?;
        let detail = format!("{} {}", deployment.contents.version, <&str>::from(state));
        work.record(caller, project, Act::DeploymentRecorded, &deployment.environment, &detail).await?;
        work.commit().await
    }

    /// Newest first. What a member's own file has recorded does not steer a release that is trusted more.
    pub async fn deployments(
        &self,
        caller: &Caller,
        project: &str,
        environment: &str,
        page: PageRequest,
    ) -> Result<Page<Deployment>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadRuns))?;
        let mut db = self.store.read().await?;
        let only_trusted = match caller.run() {
            Some(run) => is_trusted(&db.run_spec(run).await?),
            None => false,
        };
        let query = DeploymentQuery { project, environment, only_trusted };
        let mut deployments = db.deployments_before(query, page.number_before()?, page.limit() + 1).await?;
        for deployment in deployments.iter_mut().filter(|deployment| deployment.state == DeploymentState::Deploying) {
            if db.run(&deployment.run).await?.is_none_or(|run| run.state.status.has_ended()) {
                deployment.state = DeploymentState::Failed;
            }
        }
        Ok(page.cut(deployments, |last| last.serial.to_string()))
    }

    /// For each commit that a task delivered, or that its pull request became, that task.
    pub async fn tasks_behind(
        &self,
        caller: &Caller,
        project: &str,
        commits: Vec<String>,
    ) -> Result<Vec<(String, Task)>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadTasks))?;
        if commits.len() > MAX_COMMITS {
            return Err(Error::Invalid(format!("ask about {MAX_COMMITS} commits at most")));
        }
        let (mut db, mut found) = (self.store.read().await?, Vec::new());
        for commit in commits.into_iter().filter(|commit| !commit.is_empty()) {
            let Some(family) = db.family_behind(project, &commit).await? else { continue };
            found.extend(db.task_of_run(&family).await?.map(|task| (commit, task)));
        }
        Ok(found)
    }
}

fn is_trusted(spec: &RunSpec) -> bool {
    spec.unapplied.is_none() || is_by_maintainer(spec)
}

fn check_contents(environment: &str, Contents { version, notes, tasks }: &Contents) -> Result<()> {
    check_name("an environment", environment)?;
    let problem = if !names::is_version(version) {
        format!("`{version:.80}` cannot be a version: write it like 1.4.0")
    } else if notes.len() > MAX_NOTES_BYTES {
        format!("a release's notes may have {} KiB", MAX_NOTES_BYTES >> 10)
    } else if tasks.len() > MAX_TASKS || !tasks.iter().all(|key| names::is_name(key)) {
        format!("a release names up to {MAX_TASKS} tasks, by their keys")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(problem))
}
