//! Where a release is to go, what is new in it, and a draft of its version and notes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, ensure};
use baton_proto::v1::{Deployment, DeploymentState, FindMergedTasksRequest, Task, TaskType};
use baton_sop::When;
use serde::Serialize;

use super::record::{check_version, is_forced, last_verified};
use super::{Records, Rollout};
use crate::print;
use crate::step::{git, write_outputs};

const MAX_COMMITS: usize = 5000;
const MAX_LINES_IN_SECTION: usize = 60;

#[derive(Serialize)]
struct Plan {
    environments: Vec<String>,
    commit: String,
    version: String,
    /// False if the version was given, or the commit has one already.
    is_draft: bool,
    notes: String,
    tasks: Vec<String>,
    /// The commit that the notes begin after; empty for the first.
    since: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Breaking,
    New,
    Mended,
    Other,
}

struct Change {
    section: Section,
    line: String,
    task: Option<String>,
}

pub async fn make(records: &Records, rollout: &Rollout) -> anyhow::Result<()> {
    ensure!(rollout.profile.when != When::None, "the project's delivery profile says `when: none`");
    let (environments, since) = itinerary(records, rollout).await?;
    let (changes, all) = (changes_since(records, &since).await?, records.latest("", 0).await?);
    let earlier = all.iter().find(|it| it.commit == rollout.new.commit && it.state() == DeploymentState::Verified);
    let given = Some(rollout.new.name.clone()).filter(|name| !name.is_empty());
    let tagged = git(&["describe", "--tags", "--exact-match"]).ok().as_deref().and_then(parse).map(|it| it.to_string());
    let fixed = given.or(earlier.map(|earlier| earlier.version.clone())).or(tagged);
    let plan = Plan {
        environments,
        commit: rollout.new.commit.clone(),
        is_draft: fixed.is_none(),
        version: fixed.unwrap_or_else(|| next_version(&all, &changes)),
        notes: earlier.map_or_else(|| notes_on(&changes), |earlier| earlier.notes.clone()),
        tasks: Vec::from_iter(changes.into_iter().filter_map(|change| change.task).collect::<BTreeSet<_>>()),
        since,
    };
    check_version(&plan.version, &rollout.new.commit, &all)?;
    match &plan.environments[..] {
        [] => note!("Nothing is to be released: {} is there already.", plan.version),
        names => note!("{} goes to {}.\n\n{}", plan.version, names.join(", then "), plan.notes),
    }
    write_outputs(&plan)
}

/// The environments that lack this commit, up to the one that was named. Also the commit that the last of all has.
async fn itinerary(records: &Records, rollout: &Rollout) -> anyhow::Result<(Vec<String>, String)> {
    let last = if rollout.environment_name.is_empty() { None } else { Some(rollout.environment()?) };
    let (mut names, mut since, mut is_beyond) = (Vec::new(), None, false);
    for environment in &rollout.profile.environments {
        let latest = records.latest(&environment.name, 0).await?;
        let present = latest.iter().find(|deployment| deployment.state() != DeploymentState::RolledBack);
        let has_it =
            present.is_some_and(|it| it.state() == DeploymentState::Verified && it.commit == rollout.new.commit);
        names.extend((!is_beyond && (!has_it || is_forced())).then(|| environment.name.clone()));
        is_beyond |= Some(environment) == last;
        since = last_verified(&latest).map(|deployment| deployment.commit.clone());
    }
    let since = since.filter(|commit| git(&["cat-file", "-e", commit]).is_ok());
    let last_tag =
        || git(&["rev-list", "--max-count=1", &git(&["describe", "--tags", "--abbrev=0", "HEAD^"]).ok()?]).ok();
    Ok((names, since.or_else(last_tag).unwrap_or_default()))
}

/// Oldest first: one for each task, and for each commit on the branch itself that comes from none.
async fn changes_since(records: &Records, since: &str) -> anyhow::Result<Vec<Change>> {
    let (range, most) =
        (if since.is_empty() { "HEAD".to_owned() } else { format!("{since}..HEAD") }, format!("-{MAX_COMMITS}"));
    let log = git(&["log", "--first-parent", "--reverse", &most, "--format=%H %P%x09%s", &range]);
    let log = log.context("git cannot read the history")?;
    let commits: Vec<_> = log.lines().filter_map(|line| line.split_once('\t')).collect();
    // A branch that a person has merged is known by the merge's second parent.
    let own_ids = |ids: &'_ str| -> Vec<String> { ids.split(' ').step_by(2).map(str::to_owned).collect() };
    let asked = commits.iter().rev().flat_map(|(ids, _)| own_ids(ids)).take(MAX_COMMITS).collect();
    let request = FindMergedTasksRequest { project: records.project.clone(), commits: asked };
    let tasks = records.client.releases().find_merged_tasks(request).await?.into_inner().tasks;

    let mut changes: Vec<Change> = Vec::new();
    for (ids, subject) in commits {
        match own_ids(ids).iter().find_map(|id| tasks.get(id)) {
            Some(task) if changes.iter().any(|change| change.task.as_ref() == Some(&task.key)) => {}
            Some(task) => changes.push(Change::of_task(task)),
            None => changes.push(Change::of_commit(subject)),
        }
    }
    Ok(changes)
}

impl Change {
    fn of_task(task: &Task) -> Self {
        let section = match task.r#type() {
            TaskType::Bug | TaskType::Incident => Section::Mended,
            TaskType::Analysis => Section::Other,
            TaskType::Feature | TaskType::Unspecified => Section::New,
        };
        Self { section, line: format!("{} ({})", task.title, task.key), task: Some(task.key.clone()) }
    }

    /// A subject such as `feat(api)!: …` says what sort it is.
    fn of_commit(subject: &str) -> Self {
        let sort =
            subject.split_once(": ").map(|(sort, _)| sort).filter(|sort| !sort.contains(' ')).unwrap_or_default();
        let section = match sort.split('(').next() {
            _ if sort.ends_with('!') => Section::Breaking,
            Some("feat") => Section::New,
            Some("fix") => Section::Mended,
            _ => Section::Other,
        };
        Self { section, line: subject.to_owned(), task: None }
    }
}

fn parse(name: &str) -> Option<semver::Version> {
    name.trim_start_matches('v').parse().ok()
}

/// No version is used twice, even one that was rolled back.
fn next_version(deployments: &[Deployment], changes: &[Change]) -> String {
    let tag = git(&["describe", "--tags", "--abbrev=0"]).ok();
    let known = deployments.iter().map(|it| it.version.as_str()).chain(tag.as_deref()).filter_map(parse);
    let Some(semver::Version { major, minor, patch, .. }) = known.max() else { return "0.1.0".to_owned() };
    match changes.iter().map(|change| change.section).min() {
        Some(Section::Breaking) if major > 0 => format!("{}.0.0", major + 1),
        Some(Section::Breaking | Section::New) => format!("{major}.{}.0", minor + 1),
        _ => format!("{major}.{minor}.{}", patch + 1),
    }
}

fn notes_on(changes: &[Change]) -> String {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        sections.entry(change.section).or_default().push(format!("- {:.200}", print::one_line(&change.line)));
    }
    let written = sections.into_iter().map(|(section, mut lines)| {
        let title = match section {
            Section::Breaking => "Breaking",
            Section::New => "New",
            Section::Mended => "Mended",
            Section::Other => "Other changes",
        };
        let left_out = lines.drain(..lines.len().saturating_sub(MAX_LINES_IN_SECTION)).count();
        lines.extend((left_out > 0).then(|| format!("- and {left_out} earlier")));
        format!("## {title}\n\n{}\n", lines.join("\n"))
    });
    written.collect::<Vec<_>>().join("\n")
}
