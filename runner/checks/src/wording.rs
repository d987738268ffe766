//! Phrases that several checks share.

const NAMES_SHOWN: usize = 8;
const MAX_NAME_CHARS: usize = 200;

/// As "a, b and 3 more".
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let shown = names.iter().take(NAMES_SHOWN).map(|name| format!("{:.MAX_NAME_CHARS$}", name.as_ref()));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=NAMES_SHOWN => shown,
        count => format!("{shown} and {} more", count - NAMES_SHOWN),
    }
}

/// What to say of a name that is none of the known ones.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> Option<String> {
    if known.contains(&name) {
        return None;
    }
    let remedy = match nearest(name, known) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None => {
            let quoted: Vec<_> = known.iter().map(|known| format!("`{known}`")).collect();
            format!("choose from {}", listed(&quoted))
        }
    };
    Some(format!("there is no {what} `{name}`: {remedy}"))
}

/// If one is near enough to have been meant.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().copied().min_by_key(|other| distance(other))?;
    (distance(nearest) <= name.len().div_ceil(3)).then_some(nearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        let said = |name| unknown("layer", name, &["store", "web"]);
        assert_eq!(said("web"), None);
        assert_eq!(said("stroe").unwrap(), "there is no layer `stroe`: did you mean `store`?");
        assert_eq!(said("billing").unwrap(), "there is no layer `billing`: choose from `store`, `web`");
    }
}
