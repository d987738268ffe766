//! The steps that run a profile's commands. What is built once is what is tested and deployed.

use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context as _, bail, ensure};
use baton_sop::{Component, Stage};

use super::{Rollout, Version};
use crate::step::{bash, git};

const BUILT: &str = "/baton/out/built.tar";
const NEW_BUILD: &str = "/baton/inputs/build/built.tar";
const PREVIOUS_BUILD: &str = "/baton/inputs/rebuild/built.tar";

pub fn build(rollout: &Rollout) -> anyhow::Result<()> {
    build_version(rollout.profile.components.iter().collect(), &rollout.new)
}

/// Builds the previous version of what has no `rollback` command.
pub fn rebuild(rollout: &Rollout) -> anyhow::Result<()> {
    let components: Vec<_> = without_a_way_back(rollout)?.into_iter().map(|(component, _)| component).collect();
    if let Some(Component { name, .. }) = components.first() {
        let is_known = !rollout.previous.commit.is_empty();
        ensure!(is_known, "`{name}` has no `rollback` command, and no earlier version is known");
        check_out(&rollout.previous)?;
    }
    build_version(components, &rollout.previous)
}

fn build_version(components: Vec<&Component>, version: &Version) -> anyhow::Result<()> {
    components.iter().try_for_each(|component| install_and_run(Stage::Build, component, version))?;
    let mut archive = tar::Builder::new(tempfile::NamedTempFile::new_in("/baton/out")?);
    archive.follow_symlinks(false);
    for component in components {
        for path in component.built.iter().map(|path| Path::new(&component.folder).join(path)) {
            let added = if path.is_dir() { archive.append_dir_all(&path, &path) } else { archive.append_path(&path) };
            added.with_context(|| format!("the build of `{}` has left no {}", component.name, path.display()))?;
        }
    }
    // An artifact is kept whatever the outcome, so only a whole one gets its name.
    Ok(archive.into_inner()?.persist(BUILT).map(drop)?)
}

pub fn check(rollout: &Rollout, stage: Stage) -> anyhow::Result<()> {
    unpack_build()?;
    rollout.profile.components.iter().try_for_each(|component| install_and_run(stage, component, &rollout.new))
}

pub fn deploy(rollout: &Rollout) -> anyhow::Result<()> {
    unpack_build()?;
    let commands = rollout.profile.commands(Stage::Deploy, Some(rollout.environment()?));
    commands.into_iter().try_for_each(|(component, command)| run(Stage::Deploy, component, command, &rollout.new))
}

/// One component that cannot go back does not keep the others from it.
pub fn roll_back(rollout: &Rollout) -> anyhow::Result<()> {
    unpack_build()?;
    let mut failures = Vec::new();
    for (component, command) in
        rollout.profile.commands(Stage::Rollback, Some(rollout.environment()?)).into_iter().rev()
    {
        failures.extend(run(Stage::Rollback, component, command, &rollout.new).err());
    }
    let others = without_a_way_back(rollout)?;
    if !others.is_empty() {
        let deploy = |(component, command)| run(Stage::Deploy, component, command, &rollout.previous).err();
        match unpack_previous(&rollout.previous) {
            Ok(()) => failures.extend(others.into_iter().filter_map(deploy)),
            Err(failure) => failures.push(failure),
        }
    }
    match &failures[..] {
        [] => Ok(()),
        _ => bail!("{}", failures.iter().map(|failure| format!("{failure:#}")).collect::<Vec<_>>().join("; ")),
    }
}

/// Each with its `deploy` command.
fn without_a_way_back(rollout: &Rollout) -> anyhow::Result<Vec<(&Component, &str)>> {
    let environment = Some(rollout.environment()?);
    let (mut deployed, own_ways) =
        (rollout.profile.commands(Stage::Deploy, environment), rollout.profile.commands(Stage::Rollback, environment));
    deployed.retain(|(component, _)| own_ways.iter().all(|(other, _)| other.name != component.name));
    Ok(deployed)
}

fn check_out(Version { name, commit }: &Version) -> anyhow::Result<()> {
    git(&["clean", "-ffdx"]).context("git cannot clear the workspace")?;
    let checked_out = git(&["checkout", "--quiet", "--force", "--detach", commit]);
    checked_out.map(drop).with_context(|| format!("this commit's history lacks {name}"))
}

fn install_and_run(stage: Stage, component: &Component, version: &Version) -> anyhow::Result<()> {
    let Some(command) = component.commands.get(&stage) else { return Ok(()) };
    if let Some(install) = component.commands.get(&Stage::Install) {
        run(Stage::Install, component, install, version)?;
    }
    run(stage, component, command, version)
}

pub fn unpack_build() -> anyhow::Result<()> {
    let archive = File::open(NEW_BUILD).context("no build comes before this step: start the SOP `release`")?;
    Ok(tar::Archive::new(archive).unpack(".")?)
}

fn unpack_previous(previous: &Version) -> anyhow::Result<()> {
    let archive = File::open(PREVIOUS_BUILD).context("there is no build of an earlier version to deploy")?;
    check_out(previous)?;
    Ok(tar::Archive::new(archive).unpack(".")?)
}

fn run(stage: Stage, component: &Component, command: &str, version: &Version) -> anyhow::Result<()> {
    check_exit(stage, component, prepared(stage, component, command, version)?.status()?)
}

pub fn prepared(stage: Stage, component: &Component, command: &str, version: &Version) -> anyhow::Result<Command> {
    let Component { name, folder, .. } = component;
    ensure!(Path::new(folder).is_dir(), "{:.10} has no folder {folder} for `{name}`", version.commit);
    note!("== {stage} {name}");
    let mut bash = bash(command);
    bash.current_dir(folder).envs(version.variables()).env("RELEASE_COMPONENT", name);
    Ok(bash)
}

pub fn check_exit(stage: Stage, Component { name, .. }: &Component, status: ExitStatus) -> anyhow::Result<()> {
    ensure!(status.success(), "the `{stage}` command of `{name}` failed ({status})");
    Ok(())
}
