//! Reads a project file's `release`.

use std::collections::BTreeMap;
use std::path::{Component as PathPart, Path};
use std::time::Duration;

use super::fields::{entries, items};
use super::{Fields, network, scalars};
use crate::cron::zone_named;
use crate::diagnostic::{Diagnostic, Problems, Span};
use crate::release::host_in;
use crate::yaml::{Entry, Value};
use crate::{Approver, Component, Cron, Environment, Panel, Release, SmokeCheck, Stage, UserRole, When, names};

const VARIABLES: [&str; 5] =
    ["RELEASE_VERSION", "RELEASE_COMMIT", "RELEASE_ENVIRONMENT", "PREVIOUS_VERSION", "PREVIOUS_COMMIT"];
const MAX_ENVIRONMENTS: usize = 10;
/// It travels to a sandbox in one variable.
const MAX_PROFILE_BYTES: usize = 100 << 10;
const WARM_UP: Duration = Duration::from_secs(60);
const SOAK: Duration = Duration::from_secs(300);
const INTERVAL: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(300);
const LONGEST_WATCH: Duration = Duration::from_secs(24 * 3600);
const TOLERANCE: u32 = 2;

pub(crate) fn read(value: &Value, problems: &Problems) -> Option<Release> {
    let mut fields = Fields::of(value, "`release`", problems)?;
    let when: Option<When> = fields.required("when", "on_demand", scalars::word);
    let mut release = Release {
        when: when.unwrap_or_default(),
        repo: match when {
            Some(When::OnMerge | When::Batched) => fields.required("repo", "web", scalars::name),
            _ => fields.optional("repo", scalars::name),
        },
        branch: fields.optional("branch", branch),
        cron: cron(&mut fields, when == Some(When::Batched)),
        engineer: fields.optional("engineer", scalars::boolean).unwrap_or(true),
        ..Release::default()
    };
    let (components, environments) = (named(&mut fields, "components"), named(&mut fields, "environments"));
    release.components = components.iter().filter_map(|entry| component(entry, problems)).collect();
    for (place, entry) in environments.iter().enumerate() {
        let Some(found) = environment(entry, place + 1 == environments.len(), components, problems) else { continue };
        check_environment(&release, &found, entry.key_span, problems);
        release.environments.push(found);
    }
    check_size(&release, environments.len(), value.span, problems);
    fields.finish();
    Some(release)
}

fn named<'a>(fields: &mut Fields<'a>, key: &'static str) -> &'a [Entry] {
    let problems = fields.problems;
    let found =
        fields.take(key).and_then(|value| problems.keep(entries(value, &format!("`{key}`")))).unwrap_or_default();
    for entry in found {
        problems.keep(scalars::check_name(&entry.key, entry.key_span));
    }
    found
}

fn branch(value: &Value) -> Result<String, Diagnostic> {
    scalars::parsed(value, "a branch", "`main`", |text| names::is_branch(text).then(|| text.to_owned()))
}

fn cron(fields: &mut Fields<'_>, is_needed: bool) -> Option<Cron> {
    let placed = |value: &Value| Ok((scalars::text(value)?, value.span));
    if !is_needed {
        fields.take("zone");
        let message = "`cron` has an effect only with `when: batched`";
        fields.problems.add(Diagnostic::warning(fields.take("cron")?.span, message, "remove it"));
        return None;
    }
    let (expression, zone) =
        (fields.required("cron", "0 9 * * MON", placed), fields.required("zone", "Europe/Berlin", placed));
    let ((expression, span), (zone, zone_span)) = (expression?, zone?);
    let span = if zone_named(zone.trim()).is_ok() { span } else { zone_span };
    fields
        .problems
        .keep(Cron::new(&expression, &zone).map_err(|error| Diagnostic::error(span, error.cause, error.remedy)))
}

fn component(entry: &Entry, problems: &Problems) -> Option<Component> {
    let mut fields = Fields::of(&entry.value, "a component", problems)?;
    let component = Component {
        name: entry.key.to_string(),
        folder: fields.optional("folder", inner_path).unwrap_or_else(|| ".".to_owned()),
        built: fields.list("built", inner_path),
        commands: commands(&mut fields, &[&Stage::OF_THE_BUILD[..], &Stage::OF_AN_ENVIRONMENT].concat()),
    };
    fields.finish();
    Some(component)
}

fn inner_path(value: &Value) -> Result<String, Diagnostic> {
    scalars::parsed(value, "a path in the repository", "`dist`, without `..` or `*`", |text| {
        let is_plain = |part| matches!(part, PathPart::Normal(_) | PathPart::CurDir);
        (!text.is_empty() && !text.contains('*') && Path::new(text).components().all(is_plain)).then(|| text.to_owned())
    })
}

fn commands(fields: &mut Fields<'_>, stages: &[Stage]) -> BTreeMap<Stage, String> {
    let command =
        |value: &Value| scalars::parsed(value, "a command", "`make`", |it| (!it.is_empty()).then(|| it.into()));
    stages.iter().filter_map(|&stage| Some((stage, fields.optional(stage.into(), command)?))).collect()
}

fn environment(entry: &Entry, is_last: bool, components: &[Entry], problems: &Problems) -> Option<Environment> {
    let mut fields = Fields::of(&entry.value, "an environment", problems)?;
    let variable = |entry: &Entry| {
        scalars::check_variable_name(&entry.key, entry.key_span).and_then(|()| scalars::text(&entry.value))
    };
    let checks = fields.take("smoke").map(items).unwrap_or_default();
    let mut environment = Environment {
        name: entry.key.to_string(),
        approval: approval(&mut fields, &entry.key, is_last),
        env: fields.named("env", variable),
        secrets: fields.list("secrets", scalars::variable_name),
        network: fields.optional("network", network::read),
        runs_on: fields.named("runs_on", |entry| scalars::text(&entry.value)),
        commands: fields.named("components", |own| own_commands(own, components, problems)),
        smoke: Vec::new(),
        warm_up: fields.optional("warm_up", watch_time).unwrap_or(WARM_UP),
        soak: fields.optional("soak", watch_time).unwrap_or(SOAK),
        interval: fields.optional("interval", watch_time).unwrap_or(INTERVAL),
        tolerance: fields.optional("tolerance", |value| scalars::count(value, 0..=1000)).unwrap_or(TOLERANCE),
        timeout: fields.optional("timeout", watch_time).unwrap_or(TIMEOUT),
    };
    fields.finish();
    for value in checks {
        let Some(check) = smoke_check(value, problems) else { continue };
        check_variables(&check, &environment, value.span, problems);
        environment.smoke.push(check);
    }
    // Or it would be said to lack checks, too.
    (environment.smoke.len() == checks.len()).then_some(environment)
}

/// A mistake here would fail a sound version. They are warnings, since a project's `defaults` may set more.
fn check_variables(check: &SmokeCheck, environment: &Environment, span: Span, problems: &Problems) {
    let own = environment.env.keys().chain(&environment.secrets).map(String::as_str);
    let known: Vec<_> = VARIABLES.into_iter().chain(own).collect();
    for text in check.headers.values().chain(&check.body).chain([&check.url]) {
        let named = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        for name in named.filter(|name| !known.contains(name)) {
            let remedy = names::suggest(name, known.iter().copied());
            problems.add(Diagnostic::warning(span, format!("the environment has no variable `{name}`"), remedy));
        }
        if let Some(name) = known.iter().find(|name| text.contains(&format!("${name}"))) {
            problems.add(Diagnostic::error(
                span,
                format!("`${name}` would stay as it is"),
                format!("write `${{{name}}}`"),
            ));
        } else if text.contains("{{") {
            problems.add(Diagnostic::warning(span, "a smoke check is no template", "write a variable as `${NAME}`"));
        }
    }
}

fn approval(fields: &mut Fields<'_>, name: &str, is_last: bool) -> Option<Panel> {
    let is_named_so = ["production", "prod"].iter().any(|word| name.eq_ignore_ascii_case(word));
    let is_production = fields.optional("production", |value| match scalars::boolean(value)? {
        false if is_named_so => {
            Err(Diagnostic::error(value.span, "production always needs an approval", "remove this, or rename it"))
        }
        is_production => Ok(is_production),
    });
    let mut panel = Panel::read(fields);
    let is_wanted = is_production.unwrap_or(is_named_so || is_last) || panel != Panel::default();
    if panel.approvers.is_empty() {
        panel.approvers.push(Approver::Role(UserRole::Maintainer));
    }
    is_wanted.then_some(panel)
}

fn own_commands(own: &Entry, known: &[Entry], problems: &Problems) -> Result<BTreeMap<Stage, String>, Diagnostic> {
    if known.iter().all(|component| component.key != own.key) {
        let remedy = names::suggest(&own.key, known.iter().map(|component| &*component.key));
        return Err(Diagnostic::error(own.key_span, format!("there is no component `{}`", own.key), remedy));
    }
    let Some(mut fields) = Fields::of(&own.value, "an environment's component", problems) else {
        return Ok(BTreeMap::new());
    };
    let found = commands(&mut fields, &Stage::OF_AN_ENVIRONMENT);
    fields.finish();
    Ok(found)
}

fn watch_time(value: &Value) -> Result<Duration, Diagnostic> {
    scalars::parsed(value, "a time above zero and up to a day, with a unit", "`90s` or `10m`", |text| {
        scalars::parse_duration(text).filter(|time| *time <= LONGEST_WATCH)
    })
}

fn smoke_check(value: &Value, problems: &Problems) -> Option<SmokeCheck> {
    let mut fields = Fields::of(value, "a smoke check", problems)?;
    let url = fields.required("url", "https://example.com/health", |value| {
        let example = "`https://example.com/health`, with no variable in its host";
        scalars::parsed(value, "a URL", example, |text| host_in(text).map(|_| text.to_owned()))
    });
    let headers = fields.named("headers", |entry| scalars::text(&entry.value));
    let status = fields.optional("status", |value| scalars::count(value, 200..=599)).unwrap_or(200) as u16;
    fields.refuse_empty("body", "write what the reply must contain, or remove the key");
    let (body, latency) = (fields.optional("body", scalars::text), fields.optional("latency", watch_time));
    fields.finish();
    Some(SmokeCheck { url: url?, headers, status, body, latency })
}

fn check_environment(release: &Release, environment: &Environment, span: Span, problems: &Problems) {
    let (name, lacks) = (&environment.name, |stage| release.commands(stage, Some(environment)).is_empty());
    if lacks(Stage::Deploy) {
        let remedy = "give a component a `deploy` command";
        problems.add(Diagnostic::error(span, format!("nothing would be deployed to `{name}`"), remedy));
    }
    if environment.smoke.is_empty() && lacks(Stage::Verify) {
        let remedy = "add `smoke: [{ url: … }]`, or give a component a `verify` command";
        problems.add(Diagnostic::error(span, format!("nothing would verify a release in `{name}`"), remedy));
    }
}

fn check_size(release: &Release, environments: usize, span: Span, problems: &Problems) {
    if release.when != When::None && !(1..=MAX_ENVIRONMENTS).contains(&environments) {
        let message = format!("`release` needs 1 to {MAX_ENVIRONMENTS} `environments`");
        problems.add(Diagnostic::error(span, message, "name them in the order in which a release reaches them"));
    }
    if serde_json::to_string(release).unwrap_or_default().len() > MAX_PROFILE_BYTES {
        let message = format!("`release` may have {} KiB", MAX_PROFILE_BYTES >> 10);
        problems.add(Diagnostic::error(span, message, "move long commands into scripts"));
    }
}

#[cfg(test)]
mod tests {
    use crate::{Project, Release, Stage};

    const COMPONENTS: &str = "components: { api: { deploy: up }, web: { deploy: copy, verify: look } }";

    fn load(keys: &str) -> Result<Release, String> {
        let loaded = Project::load("project.yaml", format!("release: {{ {keys} }}").as_bytes());
        loaded.map(|loaded| loaded.value.release.unwrap()).map_err(|report| report.to_string())
    }

    #[test]
    fn the_last_environment_and_one_named_so_are_production() {
        let environments = "environments: { test: , prod: , canary: { approvers: ada }, live: }";
        let release = load(&format!("when: on_demand, {COMPONENTS}, {environments}")).unwrap();
        let approvals: Vec<_> = release.environments.iter().map(|it| it.approval.is_some()).collect();
        assert_eq!(approvals, [false, true, true, true]);
    }

    #[test]
    fn an_environments_command_takes_the_place_of_the_components() {
        let environments = "environments: { live: { components: { web: { deploy: swap } } } }";
        let release = load(&format!("when: on_demand, {COMPONENTS}, {environments}")).unwrap();
        let commands = release.commands(Stage::Deploy, release.environment("live"));
        assert_eq!(commands.iter().map(|(_, command)| *command).collect::<Vec<_>>(), ["up", "swap"]);
    }

    #[test]
    fn a_profile_that_could_not_work_is_refused() {
        let with = |keys: &str| format!("when: on_demand, {COMPONENTS}, environments: {{ {keys} }}");
        let cases = [
            (with(""), "needs 1 to 10 `environments`"),
            (with("production: { production: false }"), "always needs an approval"),
            (with("live: { components: { wbe: { deploy: x } } }"), "`web`"),
            (with("live: { smoke: { url: 'https://${HOST}/' } }"), "no variable in its host"),
            (with("live: { smoke: { url: 'https://a.test/', body: $RELEASE_VERSION } }"), "`${RELEASE_VERSION}`"),
            (with("live: ").replace(", verify: look", ""), "nothing would verify"),
            (with("live: ").replace("on_demand", "on_merge"), "needs `repo`"),
            (with("live: ").replace("on_demand", "batched, repo: web, cron: '@daily', zone: Berlin"), "Europe/Berlin"),
        ];
        for (keys, words) in cases {
            let refusal = load(&keys).unwrap_err();
            assert!(refusal.contains(words), "{refusal}");
        }
    }
}
