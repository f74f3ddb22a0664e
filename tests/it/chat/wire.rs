//! A gate between Patch Desk and a server on loopback, which a test can shut.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// Synapse's own limit bites only on a machine that is fast enough.
const LIMITED: &str =
    "HTTP/1.1 429 Too Many Requests\r\nretry-after: 1\r\nconnection: close\r\n\r\n";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Open,
    /// Hangs up on everyone.
    Shut,
    /// Takes connections, and never answers.
    Silent,
}

#[derive(Default)]
struct State {
    mode: Mode,
    clients: Vec<TcpStream>,
    /// The answer to the next request that holds this text is lost.
    lose: Option<&'static str>,
    /// The next request that holds this text is answered with [`LIMITED`].
    limit: Option<&'static str>,
}

pub struct Gate {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Gate {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if state.mode != Mode::Shut {
                    state.clients.push(client.try_clone().unwrap());
                }
                if state.mode == Mode::Open {
                    join(client, TcpStream::connect(server).unwrap(), &shared);
                }
            }
        });
        Self { url, state }
    }

    /// Also cuts every connection.
    pub fn set(&self, mode: Mode) {
        let mut state = self.state.lock().unwrap();
        state.mode = mode;
        state.clients.drain(..).for_each(|client| _ = client.shutdown(Shutdown::Both));
    }

    pub fn lose_answer_to(&self, text: &'static str) {
        self.state.lock().unwrap().lose = Some(text);
    }

    pub fn limit_rate_at(&self, text: &'static str) {
        self.state.lock().unwrap().limit = Some(text);
    }

    /// Whether the faults that were asked for have happened.
    pub fn has_struck(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.lose.is_none() && state.limit.is_none()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.set(Mode::Shut);
    }
}

fn join(client: TcpStream, server: TcpStream, state: &Arc<Mutex<State>>) {
    let losing = Arc::new(Mutex::new(false));
    let (shared, lost, back) =
        (Arc::clone(state), Arc::clone(&losing), client.try_clone().unwrap());
    copy(client.try_clone().unwrap(), server.try_clone().unwrap(), move |request| {
        let mut state = shared.lock().unwrap();
        let limited = state.limit.take_if(|text| request.contains(*text)).is_some();
        let lose = state.lose.take_if(|text| request.contains(*text)).is_some();
        *lost.lock().unwrap() |= lose || limited;
        if limited {
            _ = (&back).write_all(LIMITED.as_bytes());
        }
        !limited
    });
    copy(server, client, move |_| !*losing.lock().unwrap());
}

/// Copies for as long as `passes` says so.
fn copy(mut from: TcpStream, mut to: TcpStream, passes: impl Fn(&str) -> bool + Send + 'static) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && passes(&String::from_utf8_lossy(&buffer[..length]))
            && to.write_all(&buffer[..length]).is_ok()
        {}
        _ = to.shutdown(Shutdown::Both);
    });
}
