//! The account that `baton run` takes from the environment, for a project that has none.

use anyhow::bail;
use baton_proto::v1::{Account, Provider};
use baton_sop::names::project_or_default;

use crate::client::Client;
use crate::draft::without_credentials;

const WAYS_TO_AN_ACCOUNT: &str = "With a Claude subscription:
    claude setup-token
    baton account add claude --provider anthropic --subscription
With an API key:
    baton account add NAME --provider anthropic|openai|google

`baton account add` asks for the token or key. Or set one of CLAUDE_CODE_OAUTH_TOKEN, ANTHROPIC_API_KEY,
OPENAI_API_KEY and GEMINI_API_KEY, and run this again.";

struct Source {
    variable: &'static str,
    url_variable: &'static str,
    name: &'static str,
    provider: Provider,
    subscription: bool,
}

const ANTHROPIC: Source = Source {
    variable: "ANTHROPIC_API_KEY",
    url_variable: "ANTHROPIC_BASE_URL",
    name: "claude",
    provider: Provider::Anthropic,
    subscription: false,
};
/// The first that is set is taken. Claude Code too prefers a key to a subscription.
const SOURCES: [Source; 4] = [
    ANTHROPIC,
    Source { variable: "CLAUDE_CODE_OAUTH_TOKEN", subscription: true, ..ANTHROPIC },
    Source {
        variable: "OPENAI_API_KEY",
        url_variable: "OPENAI_BASE_URL",
        name: "openai",
        provider: Provider::Openai,
        subscription: false,
    },
    Source {
        variable: "GEMINI_API_KEY",
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        name: "gemini",
        provider: Provider::Google,
        subscription: false,
    },
];

pub fn credential_variables() -> impl Iterator<Item = &'static str> {
    SOURCES.into_iter().map(|source| source.variable)
}

/// Fails with the remedy if the environment has no credential.
pub async fn add_from_environment(client: &Client, project: &str) -> anyhow::Result<()> {
    let value_of = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let found = SOURCES.into_iter().find_map(|source| Some((value_of(source.variable)?, source)));
    let Some((credential, Source { variable, url_variable, name, provider, subscription })) = found else {
        let project = project_or_default(project);
        bail!("this SOP has an agent, and the project `{project}` has no model account for it.\n\n{WAYS_TO_AN_ACCOUNT}")
    };

    // A key for a company's proxy is no use, and no secret to share, anywhere else.
    let base_url = value_of(url_variable).unwrap_or_default();
    let place = match without_credentials(&base_url) {
        url if url.is_empty() => url,
        url => format!(", for {url} from {url_variable}"),
    };
    let account =
        Account { name: name.into(), provider: provider.into(), base_url, subscription, ..Account::default() };
    super::store(client, project, account, &credential).await?;
    note!("There was no model account, so {variable} is now stored as the account `{name}`{place}.");
    Ok(())
}
