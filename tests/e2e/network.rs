//! The ways out of a sandbox, to servers that the test made.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::harness::{Site, World, assert_has, assert_lacks};

#[test]
fn a_listed_host_is_reached_through_the_proxy_and_by_programs_that_know_none() {
    let (world, site) = (World::new(), Site::start_on("127.0.0.2"));
    let (defaults, fetch) = (site.allowed(), site.fetch("page"));
    let sop = world.sop(&format!(
        "defaults: {defaults}\nnodes:\n  use:\n    run: {fetch}; {fetch} --proxytunnel; {fetch} --noproxy '*'"
    ));
    assert_eq!(world.log(&world.succeed(&sop, &[]).id, "use"), Site::PAGE.repeat(3));
}

#[test]
fn a_listed_port_that_leads_nowhere_is_noted() {
    let world = World::new();
    let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap().to_string();
    let finished = world.baton(&["exec", "--network", &address, "--", "curl", "-s", "--noproxy", "*", &address]);
    assert_has(&finished.stderr, &format!("{address} cannot be reached: Connection refused"));
}

#[test]
fn a_refused_host_appears_in_the_run_with_a_line_that_allows_it() {
    let (world, site) = (World::new(), Site::start());
    let sop =
        |sandbox: &str| world.sop(&format!("nodes:\n  use:\n    run: {} --fail\n    {sandbox}", site.fetch("page")));
    let said = world.baton(&["run", &sop("sandbox: { network: open }")]).fails(1);
    assert_has(&said, &format!("`use` was refused {}.", site.address()));

    let line = said.split("give the node `").nth(1).and_then(|rest| rest.split('`').next()).unwrap();
    assert_has(line, "open");
    world.succeed(&sop(line), &[]);
}

#[test]
fn no_sop_exceeds_the_projects_ceiling_or_the_operators() {
    let world = World::new();
    let sites = [Site::start(), Site::start(), Site::start()];
    let [both, project_only, operator_only] = sites.each_ref().map(Site::address);
    let repo = world.repo(&[(".baton/project.yaml", &format!("network: ['{both}', '{project_only}']"))]);
    world.write("home/baton.toml", format!("[sandbox]\nnetwork = ['{both}', '{operator_only}']"));
    let fetches = sites.each_ref().map(|site| site.fetch("page")).join("; ");
    let sop = world.sop(&format!("nodes:\n  use:\n    run: {fetches}\n    sandbox: {{ network: [open, 127.0.0.1] }}"));

    let status = world.succeed(&sop, &repo.as_source());
    assert_eq!(world.log(&status.id, "use").matches(Site::PAGE).count(), 1);
    let refused = &status.node("use").attempts[0].refused_hosts;
    assert_eq!([&*refused[0].host, &*refused[1].host], [project_only.to_string(), operator_only.to_string()]);
    assert_has(&refused[0].remedy, "baton.toml");
    assert_has(&refused[1].remedy, ".baton/project.yaml");
    assert_lacks(&refused[1].remedy, "give the node");
}

/// A company's proxy, for which every name leads to one site. Returns its address, and the heads of its requests.
fn company_proxy(site: SocketAddr) -> (SocketAddr, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, heads) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let noted = heads.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = lines.map(|line| line + "\r\n").collect::<String>();
            noted.lock().unwrap().push(head.clone());
            let mut server = TcpStream::connect(site).unwrap();
            match head.starts_with("CONNECT") {
                true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap(),
                false => write!(server, "{head}\r\n").unwrap(),
            }
            for (mut from, mut to) in [(&client, &server), (&server, &client)]
                .map(|(from, to)| (from.try_clone().unwrap(), to.try_clone().unwrap()))
            {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address, heads)
}

#[test]
fn all_goes_through_the_companys_proxy_whose_password_stays_outside() {
    let (world, site) = (World::new(), Site::start());
    let (proxy, heads) = company_proxy(site.address());
    world.write("home/baton.toml", format!("[sandbox]\nproxy = 'http://user:dummy-password@{proxy}'"));
    let fetch = "curl -sS http://packages.test/page";
    let script = format!("{fetch}; {fetch} --proxytunnel; {fetch} --noproxy '*'; env >&2");

    let finished = world.baton(&["exec", "--network", "packages.test:80", "--", "sh", "-c", &script]);
    assert_lacks(&finished.stderr, "dummy-password");
    assert_eq!(finished.ok(), Site::PAGE.repeat(3));
    let heads = heads.lock().unwrap();
    let asked: Vec<_> = heads.iter().filter_map(|head| head.split(" HTTP").next()).collect();
    assert_eq!(asked, ["GET http://packages.test/page", "CONNECT packages.test:80", "CONNECT packages.test:80"]);
    assert!(heads.iter().all(|head| head.contains("Basic dXNlcjpkdW1teS1wYXNzd29yZA==")));
}

#[test]
fn a_private_ca_is_trusted_in_the_sandbox() {
    // The control plane is a TLS server with a CA of its own.
    let world = World::new();
    let _server = world.server("127.0.0.1:0");
    let address = world.login().server;
    let url = format!("https://{address}/");
    let fetch = || world.baton(&["exec", "--network", &address, "--", "curl", "-s", "--noproxy", "", &url]).code;
    assert_eq!(fetch(), Some(60), "curl's code for an unknown CA");
    world.write("home/baton.toml", format!("[sandbox]\nca = {:?}", world.path("home/server/ca.pem")));
    assert_eq!(fetch(), Some(0));
}

mod as_root {
    use super::*;

    #[test]
    fn the_runners_own_public_address_must_be_listed_and_then_works_without_the_proxy() {
        let world = World::new();
        let serve = r#"$s = IO::Socket::IP->new(LocalHost => "::", LocalPort => 80, V6Only => 0, Listen => 5); exit if fork;
            alarm 60; for (1..2) { $c = $s->accept; 1 while <$c> =~ /\S/; print $c "HTTP/1.0 200 OK\r\n\r\nreached "; close $c }"#;
        let script = format!(
            "ip link set lo up; ip address add 198.51.100.7 dev lo; ip address add 2001:db8::7 dev lo nodad
            perl -MIO::Socket::IP -e '{serve}' > /dev/null
            $0 exec --network open -- curl -s http://198.51.100.7/
            $0 exec --network '198.51.100.7:80,[2001:db8::7]:80' -- curl -s --noproxy '*' 198.51.100.7 '[2001:db8::7]'"
        );
        let mut in_own_network = world.program("unshare");
        in_own_network.args(["--net", "bash", "-ec", &script, world.binary()]);
        let printed = world.background(in_own_network).wait().ok();
        assert_has(&printed, "may not reach 198.51.100.7:80");
        assert!(printed.ends_with("\nreached reached "), "{printed}");
    }

    #[test]
    fn a_refused_name_is_not_looked_up() {
        let world = World::new();
        world.write("resolv.conf", "nameserver 127.0.0.1\n");
        // It notes each question, and sends it back with the flags that say "no such name".
        let name_server = r#"$s = IO::Socket::IP->new(LocalHost => "127.0.0.1", LocalPort => 53, Proto => "udp"); exit if fork;
            alarm 60; $| = 1; while ($s->recv($q, 512)) { print $q =~ tr/a-z/ /cr; substr($q, 2, 2) = "\x81\x83"; $s->send($q) }"#;
        let script = format!(
            "ip link set lo up; mount --bind resolv.conf /etc/resolv.conf
            perl -MIO::Socket::IP -e '{name_server}' > questions 2>&1
            $0 exec --network listed.test -- curl -s http://refused.test/ http://listed.test/"
        );
        let mut in_own_network = world.program("unshare");
        in_own_network.args(["--net", "--mount", "bash", "-ec", &script, world.binary()]);
        assert_has(&world.background(in_own_network).wait().ok(), "may not reach refused.test:80");
        let questions = std::fs::read_to_string(world.path("questions")).unwrap();
        assert_has(&questions, "listed test");
        assert_lacks(&questions, "refused");
    }
}
