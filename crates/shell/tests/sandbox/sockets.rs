//! Commands reach each other's servers, and not the host's. Every listener here is the test's own.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};

use trench_shell::Access;

use crate::scene::{on_each_backend, this_program, until};

/// A command that has this test program do `action` in the sandbox.
fn peer(action: &str) -> String {
    format!("PEER='{action}' {} --exact sockets::peer_program --ignored", this_program().display())
}

fn unix(name: &str) -> SocketAddr {
    name.strip_prefix('@')
        .map_or_else(|| SocketAddr::from_pathname(name), SocketAddr::from_abstract_name)
        .unwrap()
}

#[test]
#[ignore = "is the client and the server that the other tests start in the sandbox"]
fn peer_program() {
    let Ok(action) = std::env::var("PEER") else { return };
    let ready = |address: &str| {
        std::fs::write("new", address).and_then(|()| std::fs::rename("new", "address")).unwrap()
    };
    match action.split_once(' ').unwrap() {
        ("serve-tcp", address) => {
            let listener = TcpListener::bind(address).unwrap();
            ready(&format!("127.0.0.1:{}", listener.local_addr().unwrap().port()));
            listener.accept().unwrap().0.write_all(b"!").unwrap();
        }
        ("serve-unix", name) => {
            let listener = UnixListener::bind_addr(&unix(name)).unwrap();
            ready(name);
            listener.accept().unwrap().0.write_all(b"!").unwrap();
        }
        ("call-tcp", address) => TcpStream::connect(address).unwrap().read_exact(&mut [0]).unwrap(),
        ("call-unix", name) => {
            UnixStream::connect_addr(&unix(name)).unwrap().read_exact(&mut [0]).unwrap()
        }
        ("knock-tcp", address) => drop(TcpStream::connect(address).unwrap()),
        ("knock-unix", name) => drop(UnixStream::connect_addr(&unix(name)).unwrap()),
        (_, name) => assert_eq!(UnixDatagram::unbound().unwrap().send_to(b"!", name).unwrap(), 1),
    }
}

#[test]
fn a_server_started_by_one_command_can_be_called_by_the_next() {
    on_each_backend(async |scene| {
        let name = format!("@{}", scene.path("own").display());
        for (kind, address) in [("tcp", "127.0.0.1:0"), ("unix", "own.sock"), ("unix", &name)] {
            let server =
                scene.start(&peer(&format!("serve-{kind} {address}")), Access::default()).await;
            until(|| scene.path("project/address").exists()).await;
            let call = peer(&format!("call-{kind} {}", scene.read("project/address")));
            scene.succeeds(&format!("{call} && rm address")).await;
            assert_eq!(server.wait().await.code, 0);
        }
    });
}

#[test]
fn the_hosts_loopback_takes_network_access() {
    on_each_backend(async |scene| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let knock = peer(&format!("knock-tcp {}", listener.local_addr().unwrap()));
        scene.fails(&knock).await;
        let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        scene.run(&format!("echo > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port())).await;
        udp.set_nonblocking(true).unwrap();
        assert!(udp.recv(&mut [0]).is_err());

        let network = Access { network: true, ..Access::default() };
        let (code, output) =
            scene.run_with(&format!("{knock} && ! touch ../outside/new"), network).await;
        assert_eq!(code, 0, "{output}");
    });
}

#[test]
fn the_hosts_unix_sockets_are_closed_even_with_network_access() {
    on_each_backend(async |scene| {
        let [outside, inside, name, log] = ["outside/sock", "project/sock", "name", "outside/log"]
            .map(|p| scene.path(p).display().to_string());
        let name = format!("@{name}");
        let _listeners =
            [&outside, &inside, &name].map(|name| UnixListener::bind_addr(&unix(name)).unwrap());
        let _log = UnixDatagram::bind(&log).unwrap();
        scene.succeeds(&format!("ln -s {outside} $TMPDIR/link && mv $TMPDIR/link link")).await;
        let knocks = [&outside, &inside, &name, "link"].map(|name| format!("knock-unix {name}"));
        for action in knocks.into_iter().chain([format!("send {log}")]) {
            for network in [false, true] {
                let (code, _) =
                    scene.run_with(&peer(&action), Access { network, ..Access::default() }).await;
                assert_ne!(code, 0, "{action}");
            }
            assert_eq!(scene.run_with(&peer(&action), Access::unconfined()).await.0, 0, "{action}");
        }
    });
}
