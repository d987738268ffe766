//! A rehearsal's probe: all that a node needs is tried, and what does not work is told instead of failing the attempt.

use std::fs::File;

use baton_gateway::{Refusal, Trial, try_account};
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::{Aspect, Flaw, ModelAccess, Probe, ProbeResult, ProcessReport, Trouble};
use baton_sandbox::{Command, Exit};

use super::process::Process;
use super::sequence::Stage;
use super::{Error, Result};

/// For a program of the operator's, which may know no `--version`.
const FIND_PROGRAM: [&str; 3] = ["sh", "-c", r#"command -v "$0""#];

/// For each runtime, by its name: a command that succeeds if its program can be started.
pub(super) struct RuntimeChecks(Vec<(String, Command)>);

impl Process<'_> {
    pub(super) async fn probe(&mut self, probe: &Probe) -> Result<Report> {
        let attempt = self.attempt;
        let mut flaws = attempt.unless_stopped(async { Ok(self.try_from_outside(probe).await) }).await?;
        match attempt.unless_stopped(self.lay_out()).await {
            Ok(()) => flaws.extend(self.try_sandbox().await?),
            Err(error @ (Error::Stopped | Error::Stale)) => return Err(error),
            Err(error) => {
                flaws.push(flaw(
                    Aspect::Checkout,
                    format!("{error}: check the runner's disk, and that its git is recent"),
                ));
            }
        }
        flaws.iter_mut().for_each(|flaw| flaw.text = self.secrets.mask(&flaw.text));
        self.footprint.probe = Some(ProbeResult { flaws, disk_bytes: self.cell.disk_use().await? });
        Ok(Report::Process(ProcessReport::default()))
    }

    async fn try_from_outside(&self, probe: &Probe) -> Vec<Flaw> {
        let hosts = self.cell.egress().try_listed_hosts().await;
        let mut flaws: Vec<_> = hosts.into_iter().map(|text| flaw(Aspect::Network, text)).collect();
        for (name, access) in &probe.accounts {
            flaws.extend(flaw_of_account(name, access, try_account(&self.attempt.surroundings.http, access).await));
        }
        flaws
    }

    async fn try_sandbox(&mut self) -> Result<Option<Flaw>> {
        let commands = self.attempt.unless_stopped(self.commands()).await?;
        let (exit, log_tail) = self.supervise(commands).await?;
        let last_line = log_tail.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing").trim();
        match exit {
            Ok(_) => Ok(None),
            Err(error @ Error::Setup(_)) => Ok(Some(flaw(
                Aspect::Setup,
                format!("{error} ({last_line:.200}): mend `setup`, which `baton exec` can try"),
            ))),
            Err(error @ Error::Runtimes(_)) => {
                let remedy = "install it in the node's image, or run `baton doctor` on the runner";
                Ok(Some(flaw(Aspect::Runtimes, format!("{error}: {remedy}"))))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn runtime_checks(&mut self, probe: &Probe) -> RuntimeChecks {
        let mut checks = Vec::new();
        for runtime in probe.runtimes.iter().filter_map(|name| self.attempt.host().runtime(name)) {
            let traits = runtime.traits();
            self.add_program_of(&traits);
            let program = traits.program.as_deref().unwrap_or("baton");
            let words =
                if traits.is_built_in { vec![program, "--version"] } else { [&FIND_PROGRAM[..], &[program]].concat() };
            checks.push((traits.name.clone(), self.cell.command(words.into_iter().map(str::to_owned).collect())));
        }
        RuntimeChecks(checks)
    }
}

impl RuntimeChecks {
    pub fn run(self, stage: &mut Stage<'_>) -> Result<Exit> {
        let mut broken = Vec::new();
        for (name, command) in self.0 {
            if !stage.run_main(command, File::open("/dev/null")?).is_ok_and(|exit| exit.code() == 0) {
                broken.push(name);
            }
        }
        if broken.is_empty() { Ok(Exit::Code(0)) } else { Err(Error::Runtimes(broken)) }
    }
}

fn flaw(aspect: Aspect, text: String) -> Flaw {
    Flaw { aspect: aspect.into(), text, certain: true }
}

fn flaw_of_account(name: &str, access: &ModelAccess, trial: Trial) -> Option<Flaw> {
    const UNCONFIRMED: &str = "a short run shows whether it works";
    let (what, remedy, certain) = match trial {
        Trial::Accepted => return None,
        Trial::Unreachable(Refusal { words, .. }) => (words, "check its `--base-url`, and the runner's proxy", true),
        // No provider promises that a subscription may list the models.
        Trial::Refused(Refusal { trouble: Trouble::BadKey, words, .. }) => (
            format!("it refused the key ({words:.200})"),
            "store another with `baton account set-key`",
            !access.subscription,
        ),
        Trial::Refused(Refusal { trouble: Trouble::NoCredit, words, .. }) => {
            (format!("it has no credit left ({words:.200})"), "add some", true)
        }
        Trial::Refused(Refusal { words, .. }) => {
            (format!("it takes no requests now ({words:.200})"), UNCONFIRMED, false)
        }
        Trial::Unclear(status) => (format!("it answered {status} when asked for its models"), UNCONFIRMED, false),
    };
    Some(Flaw { certain, ..flaw(Aspect::Accounts, format!("the provider of the account `{name}`: {what}: {remedy}")) })
}
