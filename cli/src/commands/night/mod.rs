//! The commands around a night's work.

mod digest;
mod rehearse;
mod stop;

pub use self::stop::stop_of;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the queued work on the runners that would do it, without spending tokens
    Rehearse(rehearse::Arguments),
    /// Sum up the night: what shipped, what waits for you, what failed and why, and what it cost
    Digest(digest::Arguments),
    /// Have agents save their work and stop, and start nothing until `--undo`
    Stop(stop::Arguments),
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    match command {
        Command::Rehearse(arguments) => rehearse::run(context, arguments).await,
        Command::Digest(arguments) => digest::run(context, arguments).await,
        Command::Stop(arguments) => stop::run(context, arguments).await,
    }
}
