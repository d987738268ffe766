//! `baton doctor`.

use baton_daemon::{Finding, Health, Local};
use console::style;

use crate::context::Context;
use crate::exit::Quiet;
use crate::{delegation, print};

pub async fn run(context: &Context) -> anyhow::Result<()> {
    delegation::move_into_own_cgroup()?;
    let findings = Local::open(&context.home, context.settings.sandbox()?)?.examine().await;
    if context.json {
        print::json(&findings)?;
    } else {
        findings.iter().try_for_each(show)?;
    }
    if findings.iter().any(|finding| finding.health == Health::Broken) { Err(Quiet::FAILED.into()) } else { Ok(()) }
}

fn show(Finding { subject, health, detail, remedy }: &Finding) -> std::io::Result<()> {
    let mark = match health {
        Health::Works => style("✓").green(),
        Health::Lacking => style("!").yellow(),
        Health::Broken => style("✗").red(),
    };
    say!("{mark} {subject:8} {}", print::one_line(detail))?;
    // Not indented, so that its commands can be pasted as they are.
    if remedy.is_empty() { Ok(()) } else { say!("\n{remedy}\n") }
}
