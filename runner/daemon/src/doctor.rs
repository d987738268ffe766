//! Finds out what works on this machine by trying it: for `baton doctor`.

use std::fs::File;
use std::io::{Read, Seek};
use std::time::Duration;

use baton_proto::v1::SandboxSpec;
use baton_sandbox::{Limit, Streams};
use serde::Serialize;

use crate::host::remedies::Facts;
use crate::{Execution, Local};

/// The programs that builds most often need, and how each says its version.
const TOOLS: [&str; 7] = [
    "git --version",
    "cc --version",
    "cargo --version",
    "node --version",
    "python3 --version",
    "go version",
    "java -version",
];
/// What `/proc/self/status` shows of a process that is contained.
const CONTAINED: [&str; 4] = ["Uid:\t1000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"];
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: String,
    pub health: Health,
    pub detail: String,
    /// Empty if nothing needs mending.
    pub remedy: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Works,
    /// Runs are possible, and some will wait or fail.
    Lacking,
    Broken,
}

impl Finding {
    fn new(subject: &str, health: Health, detail: impl Into<String>, remedy: &str) -> Self {
        Self { subject: subject.to_owned(), health, detail: detail.into(), remedy: remedy.to_owned() }
    }

    fn works(subject: &str, detail: impl Into<String>) -> Self {
        Self::new(subject, Health::Works, detail, "")
    }
}

impl Local {
    pub async fn examine(&self) -> Vec<Finding> {
        let mut findings = vec![self.examine_sandbox().await];
        let has_sandbox = findings[0].health == Health::Works;
        if let Err(error) = baton_workspace::check_version().await {
            findings.push(Finding::new("git", Health::Broken, error.to_string(), ""));
        }
        if has_sandbox {
            findings.push(self.examine_limits().await);
            for command in TOOLS {
                findings.extend(self.examine_program(command).await);
            }
            for runtime in baton_agents::RUNTIMES {
                let remedy = format!("Install `{}`, put it on PATH, and start the runner again.", runtime.program());
                let missing = Finding::new(
                    runtime.program(),
                    Health::Lacking,
                    "not on PATH, so its agents cannot run here",
                    &remedy,
                );
                findings
                    .push(self.examine_program(&format!("{} --version", runtime.program())).await.unwrap_or(missing));
            }
        }
        findings
    }

    async fn examine_sandbox(&self) -> Finding {
        let remedy = Facts::read().for_sandbox();
        match self.output_of("cat /proc/self/status", SandboxSpec::default()).await {
            Ok(status) if CONTAINED.iter().all(|line| status.contains(line)) => {
                Finding::works("sandbox", "its own namespaces and root, no capabilities, a seccomp filter")
            }
            Ok(_) => Finding::new("sandbox", Health::Broken, "a process in it is not contained", &remedy),
            Err(problem) => {
                Finding::new("sandbox", Health::Broken, problem.lines().next().unwrap_or_default(), &remedy)
            }
        }
    }

    async fn examine_limits(&self) -> Finding {
        let is_missing = |limit: &Limit| self.host.cgroups.enforced().all(|enforced| enforced != *limit);
        let missing: Vec<_> = Limit::ALL.into_iter().filter(is_missing).map(Limit::name).collect();
        let remedy = Facts::read().for_cgroups();
        if !missing.is_empty() {
            return Finding::new("limits", Health::Lacking, format!("no cgroup for {}", missing.join(", ")), remedy);
        }
        let spec = SandboxSpec { memory_bytes: 64 << 20, cpu_millis: 500, pids: 64, ..SandboxSpec::default() };
        match self.output_of("true", spec).await {
            Ok(_) => Finding::works("limits", self.host.capabilities().limits.join(", ")),
            Err(problem) => Finding::new("limits", Health::Broken, problem, remedy),
        }
    }

    /// `None` if the program is not on the runner's PATH.
    async fn examine_program(&self, command: &str) -> Option<Finding> {
        let program = command.split(' ').next()?;
        self.host.toolchains.find(program)?;
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        let remedy = "If it needs a folder that the sandbox lacks, add that to `sandbox.mounts` in baton.toml.";
        Some(match self.output_of(command, SandboxSpec::default()).await {
            Ok(version) => Finding::works(program, first_line(&version)),
            Err(problem) => Finding::new(
                program,
                Health::Lacking,
                format!("fails in the sandbox: {}", first_line(&problem)),
                remedy,
            ),
        })
    }

    /// What a command prints in a sandbox. If it fails, that or the reason is the error.
    async fn output_of(&self, command: &str, spec: SandboxSpec) -> Result<String, String> {
        let run = async {
            let mut printed = tempfile::tempfile()?;
            let streams = Streams {
                stdin: File::open("/dev/null")?.into(),
                stdout: printed.try_clone()?.into(),
                stderr: printed.try_clone()?.into(),
            };
            let execution =
                Execution { spec, argv: command.split(' ').map(str::to_owned).collect(), ..Execution::default() };
            let code = self.execute_with(execution, streams, tokio::time::sleep(PATIENCE)).await?.code?;
            let mut text = String::new();
            printed.rewind().and_then(|()| printed.read_to_string(&mut text))?;
            anyhow::Ok(if code == 0 { Ok(text) } else { Err(text) })
        };
        run.await.unwrap_or_else(|error| Err(format!("{error:#}")))
    }
}
