//! Which sockets a check can reach. Every listener is the test's own.

use std::io::ErrorKind::WouldBlock;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use super::{PYTHON, assert_says, cases, output};
use crate::require;

const ATTEMPT: &str = "
from socket import *
def attempt(name, action):
    try:
        action()
        print('reached', name)
    except OSError:
        print('refused', name)
";

#[test]
fn only_the_network_setting_opens_ports_and_nothing_opens_socket_files() {
    require!(PYTHON);
    for (case, network) in cases().map(|case| (case, false)).chain(cases().map(|case| (case, true)))
    {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let _stream = UnixListener::bind(case.at("stream")).unwrap();
        let _datagram = UnixDatagram::bind(case.at("datagram")).unwrap();
        let hidden = SocketAddr::from_abstract_name(case.desk.root.to_str().unwrap()).unwrap();
        let _hidden = UnixListener::bind_addr(&hidden).unwrap();
        case.desk.configure(&format!("[sandbox]\nnetwork = {network}\n"));
        let said = output(&mut case.python(&format!(
            "{ATTEMPT}
attempt('tcp', lambda: socket().connect(('127.0.0.1', {tcp})))
attempt('fast', lambda: socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {tcp})))
attempt('udp', lambda: socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp})))
attempt('stream', lambda: socket(AF_UNIX).connect(ROOT + '/stream'))
attempt('abstract', lambda: socket(AF_UNIX).connect('\\0' + ROOT))
attempt('datagram', lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', ROOT + '/datagram'))",
            tcp = tcp.local_addr().unwrap().port(),
            udp = udp.local_addr().unwrap().port(),
        )));
        assert_says(&said, &["refused stream", "refused datagram"]);
        if network {
            assert_says(&said, &["reached tcp", "reached udp"]);
            continue;
        }
        assert_says(&said, &["refused tcp", "refused abstract"]);
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
        assert_eq!(tcp.accept().unwrap_err().kind(), WouldBlock);
        assert_eq!(udp.recv(&mut [0]).unwrap_err().kind(), WouldBlock);
    }
}

#[test]
fn a_check_reaches_its_own_servers() {
    require!(PYTHON);
    for case in cases() {
        let said = output(&mut case.python(
            "
import asyncio, socket
async def main():
    greet = lambda reader, writer: writer.write(b'hello\\n')
    port = (await asyncio.start_server(greet, '127.0.0.1', 0)).sockets[0].getsockname()[1]
    await asyncio.start_unix_server(greet, 'own.sock')
    for name, opening in [('tcp', asyncio.open_connection('localhost', port)),
                          ('unix', asyncio.open_unix_connection('own.sock'))]:
        reader, writer = await opening
        print(name, (await reader.readline()).decode())
    print('blocking', socket.create_connection(('127.0.0.1', port)).getpeername()[0])
asyncio.run(main())",
        ));
        assert_says(&said, &["tcp hello", "unix hello", "blocking 127.0.0.1"]);
    }
}
