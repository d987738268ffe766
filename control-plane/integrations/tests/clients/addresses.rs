//! From a URL that git takes to a forge's API and a repository's identity. Nothing is called.

use baton_integrations::ForgeKind::{GitHub, GitLab, Gitea};
use baton_integrations::{Connector, ForgeAddress, identity_of};

use crate::assert_fails;

#[test]
fn a_well_known_host_needs_no_kind() {
    let examples = [
        ("https://github.com/acme/web.git", GitHub, "https://api.github.com", "acme/web"),
        ("git@github.com:acme/web", GitHub, "https://api.github.com", "acme/web"),
        ("ssh://git@altssh.gitlab.com:443/acme/team/web.git", GitLab, "https://gitlab.com/api/v4", "acme/team/web"),
        ("https://codeberg.org/acme/web/", Gitea, "https://codeberg.org/api/v1", "acme/web"),
    ];
    for (url, kind, api, path) in examples {
        assert_eq!(
            ForgeAddress::of(url, None, None),
            Ok(Some(ForgeAddress { kind, api: api.into(), path: path.into() }))
        );
    }
    for url in ["https://git.test/acme/web", "https://github.com.git.test/acme/web", "/srv/web.git"] {
        assert_eq!(ForgeAddress::of(url, None, None), Ok(None), "{url}");
    }
}

#[test]
fn another_host_has_its_api_in_the_usual_place_or_where_it_is_given() {
    let examples = [
        ("https://git.test:8443/acme/web", GitHub, None, "https://git.test:8443/api/v3"),
        ("https://acme.ghe.com/acme/web", GitHub, None, "https://api.acme.ghe.com"),
        ("ssh://git@git.test:2222/acme/web.git", Gitea, None, "https://git.test/api/v1"),
        ("git@git.test:acme/web", GitLab, Some("http://inner.test:81/"), "http://inner.test:81/api/v4"),
        ("https://git.test/lab/acme/web", GitLab, Some("https://git.test/lab/api/v4/"), "https://git.test/lab/api/v4"),
    ];
    for (url, kind, given, api) in examples {
        let expected = ForgeAddress { kind, api: api.into(), path: "acme/web".into() };
        assert_eq!(ForgeAddress::of(url, Some(kind), given), Ok(Some(expected)));
    }
}

#[test]
fn what_cannot_work_is_refused_with_a_remedy() {
    let of = |url, api| ForgeAddress::of(url, Some(Gitea), api);
    assert_fails!(of("/srv/web.git", None), Refused, "HTTPS or SSH URL");
    assert_fails!(of("https://git.test/sub/acme/web", None), Refused, "sub-path");
    assert_fails!(of("https://git.test/acme/web", Some("https://ada:secret@git.test")), Refused, "without a login");

    let address = of("https://git.test/acme/web", None).unwrap().unwrap();
    for token in [" \n", "two\nlines"] {
        assert_fails!(Connector::default().forge(&address, token).map(drop), Denied, "Set it again");
    }
}

#[test]
fn a_repository_has_one_identity_however_it_is_reached() {
    for url in ["https://ada@GitHub.com/Acme/Web.git/", "git@github.com:acme/web", "ssh://ssh.github.com:443/acme/web"]
    {
        assert_eq!(identity_of(url).as_deref(), Some("github.com/acme/web"), "{url}");
    }
    assert_eq!(identity_of("git.test:Acme/Web").as_deref(), Some("git.test/Acme/Web"));
    for url in ["./a:b", "/srv/web.git", "file:///srv/web.git", "ext::command", "https://git.test/"] {
        assert_eq!(identity_of(url), None, "{url}");
    }
}
