//! The switch in the kernel. These tests need the feature `xdp`, and root.

use crate::scene::skip;

#[cfg(not(feature = "xdp"))]
#[test]
fn a_build_without_xdp_says_what_to_do() {
    skip("the tests of the switch in the kernel need --features xdp, clang and root");
    let flags =
        format!("--interface lo --listen 0 --server http://127.0.0.1:1 --token {}", "0".repeat(64));
    crate::scene::Scene::new()
        .run(&format!("switch --app shop {flags}"))
        .fails(2, "--features xdp");
}

#[cfg(feature = "xdp")]
mod with_xdp {
    use std::process::Command;

    use sworn_cookie::{App, Features, Secret, TokenKey, Visits};
    use sworn_edge::Kernel;

    use super::skip;
    use crate::collecting::switching::{BASKETS, FIGURES, TLS, certify, rfc_packets, shop, tasks};
    use crate::scene::{Run, Scene, eventually};

    const XDP_PASS: u32 = 2;

    fn is_root() -> bool {
        rustix::process::geteuid().is_root() || (skip("it needs root, to load XDP"), false).1
    }

    /// A network namespace, which is deleted when this is dropped.
    struct Host(String);

    impl Host {
        fn new(role: &str) -> Self {
            let this = Self(format!("sworn-{}-{role}", std::process::id()));
            Run::of(Command::new("ip").args(["netns", "add", &this.0])).ok();
            this.ip("link set lo up");
            this
        }

        fn ip(&self, words: &str) -> String {
            Run::of(Command::new("ip").args(["-n", &self.0]).args(words.split(' '))).ok().out
        }

        fn command(&self, scene: &Scene, program: &str, words: &str) -> Command {
            let mut command = Command::new("ip");
            command.args(["netns", "exec", &self.0, program]).args(words.split(' '));
            command.current_dir(scene.path("")).env("XDG_STATE_HOME", scene.path("state"));
            command
        }
    }

    impl Drop for Host {
        fn drop(&mut self) {
            let _ = Command::new("ip").args(["netns", "delete", &self.0]).status();
        }
    }

    #[test]
    fn real_quic_over_a_veth_gives_the_figures_of_the_switch_in_user_space() {
        if !is_root() {
            return;
        } else if ["ip", "nginx"]
            .iter()
            .any(|program| Command::new(program).arg("-V").output().is_err())
        {
            return skip("it needs ip and nginx on the path");
        }
        let (client, site) = (Host::new("client"), Host::new("site"));
        client.ip(&format!("link add wire type veth peer name wire netns {}", site.0));
        for (host, number) in [(&client, 1), (&site, 2)] {
            [
                format!("addr add 192.0.2.{number}/24 dev wire"),
                format!("addr add 2001:db8::{number}/64 dev wire nodad"),
                "link set wire up".into(),
            ]
            .iter()
            .for_each(|words| drop(host.ip(words)));
        }
        for forward in ["each", "50ms"] {
            let scene = Scene::new();
            let sworn =
                |host: &Host, words: &str| host.command(&scene, env!("CARGO_BIN_EXE_sworn"), words);
            let device = |role: &str| {
                format!(
                    "{role} --app shop --server http://127.0.0.1:7401 --token {}",
                    scene.enrol(&format!("--role {role} --data pub"))
                )
            };
            scene.apply(&tasks(forward), "--data pub").ok();
            certify(&scene, &["192.0.2.2", "2001:db8::2"]);
            scene.write("origin.conf", "daemon off; master_process off; pid origin.pid; events {} http { access_log off; server { listen 8080; add_header Sworn-Set $http_x_set; return 200; } }");
            let _origin =
                scene.spawn(&mut site.command(&scene, "nginx", "-e stderr -p . -c origin.conf"));
            let _publisher = scene.start_with(&mut sworn(&site, "serve --data pub"));
            let switch = scene
                .start_with(&mut sworn(&site, &format!("{} --interface wire", device("switch"))));
            // The edge's reports go nowhere, so the figures are the switch's alone.
            let _edge = scene.start_with(&mut sworn(&site, &format!("{} --origin http://127.0.0.1:8080 --listen [::]:443 {TLS} --aggregator 127.0.0.1:9", device("edge"))));

            let attached = site.ip("link show wire");
            scene.run("app rotate shop --data pub").ok();
            assert!(eventually(|| scene.run("app list --data pub").out.contains("2 is live")
                && !scene.run("app list --data pub").out.contains("behind")));
            shop(|visitor| {
                sworn(
                    &client,
                    ["visit https://192.0.2.2/", "visit https://[2001:db8::2]/"][visitor % 2],
                )
            });
            scene.comes_to(BASKETS, FIGURES);
            assert!(
                attached.contains("prog/xdp")
                    && site.ip("link show wire").split("prog/xdp").last()
                        == attached.split("prog/xdp").last(),
                "new keys need no reload"
            );
            if forward == "each" {
                drop(switch)
            } else {
                drop(switch.stop())
            }
            assert!(eventually(|| !site.ip("link show wire").contains("xdp")));
        }
    }

    /// An Ethernet frame with these VLAN tags, this IP header and a UDP datagram.
    fn frame(tags: &[u8], ip: &[u8], datagram: &[u8]) -> Vec<u8> {
        let kind: &[u8] = if ip[0] >> 4 == 6 { &[0x86, 0xdd] } else { &[8, 0] };
        [
            &[2; 12],
            tags,
            kind,
            ip,
            &[1; 4],
            &(8 + datagram.len() as u16).to_be_bytes(),
            &[0; 2],
            datagram,
        ]
        .concat()
    }

    fn initial(id: &[u8]) -> Vec<u8> {
        [&[0xc3, 0, 0, 0, 1, 20], id, &[0; 1174]].concat()
    }

    #[test]
    fn the_program_counts_each_token_once_and_nothing_else_and_changes_no_frame() {
        if !is_root() {
            return;
        }
        let app =
            App::parse(&format!("name = 'shop'\npurpose = 'a'\naudience = 1\n{}", tasks("1s")))
                .unwrap();
        let (key, mut kernel, mut rng) = (
            TokenKey::new(&Secret::parse(&"05".repeat(32)).unwrap()),
            Kernel::load().unwrap(),
            fastrand::Rng::with_seed(6),
        );
        kernel.install([(0, &app, key.clone())], false).unwrap();
        let mut pass =
            |frame: &[u8]| assert_eq!(kernel.try_frame(frame).unwrap(), (XDP_PASS, frame.to_vec()));
        let v4 = |length: u8, fragment: u8, protocol: u8| {
            [
                &[0x40 + length, 0, 0, 0, 0, 0, 0, fragment, 64, protocol],
                &vec![0; 4 * usize::from(length) - 10][..],
            ]
            .concat()
        };
        let v6 = |next: u8, extension: &[u8]| {
            [&[0x60, 0, 0, 0, 0, 0, next], &[0; 33][..], extension].concat()
        };
        let mut token = || {
            let packed = app.packing.pack(&Features(vec![rng.u32(..24), rng.u32(..4)]));
            (packed, initial(&key.issue(packed, std::array::from_fn(|_| rng.u8(..)))))
        };

        let mut expected = std::collections::BTreeMap::<u64, Visits>::new();
        for tags in [&[][..], &[0x81, 0, 0, 5], &[0x88, 0xa8, 0, 4, 0x81, 0, 0, 5]].repeat(20) {
            for ip in [v4(5, 0, 17), v4(15, 0, 17), v6(17, &[]), v6(60, &[17, 0, 1, 4, 0, 0, 0, 0])]
            {
                let (packed, mut datagram) = token();
                datagram[0] ^= (packed as u8 & 4) << 4;
                (0..2).for_each(|_| pass(&frame(tags, &ip, &datagram)));
                let (group, visit) = app.packing.visit(packed);
                expected.entry(group).or_default().merge(&visit);
            }
        }
        [v4(5, 0, 6), v4(5, 1, 17), v6(6, &[]), v6(60, &[17, 255])]
            .iter()
            .for_each(|ip| pass(&frame(&[], ip, &token().1)));
        for (place, byte) in [(0, 0xd3), (0, 0x43), (4, 2), (5, 19), (6, 0), (25, 0)] {
            let mut datagram = token().1;
            datagram[place] = if datagram[place] == byte { !byte } else { byte };
            pass(&frame(&[], &v4(5, 0, 17), &datagram));
        }
        pass(&frame(&[], &v4(5, 0, 17), &token().1[..1199]));
        let mut whole = frame(&[], &v4(5, 0, 17), &token().1);
        (14..68).for_each(|length| pass(&whole[..length]));
        rfc_packets().iter().for_each(|packet| pass(&frame(&[], &v4(5, 0, 17), packet)));
        // Half of these have the right tag, which anyone can see.
        for number in 0..1_000_000 {
            rng.fill(&mut whole[48..68]);
            (number % 2 == 0).then(|| whole[48..52].copy_from_slice(&key.tag));
            pass(&whole[..68]);
        }
        assert_eq!(std::collections::BTreeMap::from_iter(kernel.take_groups().unwrap()), expected);
        assert_eq!(kernel.take_groups().unwrap(), []);
    }
}
