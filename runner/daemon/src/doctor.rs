//! Finds out what works on this machine by trying it: for `baton doctor`.

use baton_agents::Traits;
use baton_proto::v1::SandboxSpec;
use baton_sandbox::Limit;
use serde::Serialize;

use crate::Local;
use crate::host::remedies::Facts;
use crate::local::output_of;

/// The programs that builds most often need, and how each says its version.
const TOOLS: [(&str, &str); 7] = [
    ("git", "--version"),
    ("cc", "--version"),
    ("cargo", "--version"),
    ("node", "--version"),
    ("python3", "--version"),
    ("go", "version"),
    ("java", "-version"),
];
/// What `/proc/self/status` shows of a process that is contained.
const CONTAINED: [&str; 4] = ["Uid:\t1000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"];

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
            for (program, argument) in TOOLS {
                findings.extend(self.examine_program(program, argument).await);
            }
            findings.extend(self.examine_runtimes().await);
        }
        findings
    }

    async fn examine_sandbox(&self) -> Finding {
        let remedy = Facts::read().for_sandbox();
        match output_of(&self.host, &["cat", "/proc/self/status"], SandboxSpec::default()).await {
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
        match output_of(&self.host, &["true"], spec).await {
            Ok(_) => Finding::works("limits", self.host.enforced_limits().join(", ")),
            Err(problem) => Finding::new("limits", Health::Broken, problem, remedy),
        }
    }

    async fn examine_runtimes(&self) -> Vec<Finding> {
        let (mut findings, mut absent) = (Vec::new(), Vec::new());
        for Traits { name, program, is_built_in, .. } in self.host.runtimes.iter().map(|runtime| runtime.traits()) {
            let Some(program) = program else { continue };
            match (self.host.toolchains.find(&program), is_built_in) {
                (Some(_), true) => findings.extend(self.examine_program(&program, "--version").await),
                (Some(file), false) => {
                    findings.push(self.examine_own_runtime(&name, &file.display().to_string()).await)
                }
                (None, true) => absent.push(name),
                (None, false) => {
                    let remedy = "Install it, put it on PATH, and start the runner again.";
                    findings.push(Finding::new(
                        &name,
                        Health::Lacking,
                        format!("there is no program `{program}`"),
                        remedy,
                    ));
                }
            }
        }
        let others = if absent.is_empty() { String::new() } else { format!("; not on PATH: {}", absent.join(", ")) };
        findings.push(Finding::works("api", format!("the built-in runtime{others}")));
        findings
    }

    async fn examine_own_runtime(&self, name: &str, file: &str) -> Finding {
        let remedy = "Put its folder on the runner's PATH, or add it to `sandbox.mounts` in baton.toml.";
        match output_of(&self.host, &["test", "-x", file], SandboxSpec::default()).await {
            Ok(_) => Finding::works(name, file),
            Err(_) => Finding::new(name, Health::Lacking, format!("a sandbox cannot see {file}"), remedy),
        }
    }

    /// `None` if the program is not on the runner's PATH.
    async fn examine_program(&self, program: &str, argument: &str) -> Option<Finding> {
        self.host.toolchains.find(program)?;
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        let remedy = "If it needs a folder that the sandbox lacks, add that to `sandbox.mounts` in baton.toml.";
        Some(match output_of(&self.host, &[program, argument], SandboxSpec::default()).await {
            Ok(version) => Finding::works(program, first_line(&version)),
            Err(problem) => Finding::new(
                program,
                Health::Lacking,
                format!("fails in the sandbox: {}", first_line(&problem)),
                remedy,
            ),
        })
    }
}
