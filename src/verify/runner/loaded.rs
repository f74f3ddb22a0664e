//! Keeps a test runner loaded between mutants, since starting it is most of a narrowed run.
//!
//! The runner's hook stops before it has read any of the project's code. For each order, it forks or
//! starts new workers. It talks to the host through two named pipes in the exchange folder. While it lives, the
//! host writes no file that the sandbox can reach, so each order carries the files to write.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::OBSERVED_BYTES;
use crate::protocol::Exit;
use crate::sandbox::{Ended, Process};
use crate::util::named_pipe;

/// What the runner is to write before its next run.
#[derive(Serialize)]
pub struct Order {
    /// The text of each file. `None` deletes it.
    pub files: BTreeMap<PathBuf, Option<String>>,
    /// The time that the files get, in seconds since 1970.
    pub modified: u64,
}

/// The host's ends of the two pipes. They are opened before the runner starts.
pub struct Pipes {
    orders: Sender,
    /// Once it is loaded, the runner sends 0 if it forks, or else 1. Then it sends each run's exit code.
    replies: Receiver,
}

impl Pipes {
    pub fn create(exchange: &Path) -> io::Result<Self> {
        let open = |name: &str| -> io::Result<File> { named_pipe::create(&exchange.join(name)) };
        Ok(Self {
            orders: Sender::from_file(open("orders")?)?,
            replies: Receiver::from_file(open("replies")?)?,
        })
    }
}

/// How a wait for the runner ended.
pub enum Reply {
    /// The runner waits for an order. It has sent this byte.
    Waiting(LoadedRunner, u8),
    /// The runner has gone, and so has every process that it started.
    Gone(Ended),
}

pub struct LoadedRunner {
    pipes: Pipes,
    process: JoinHandle<Result<Ended, String>>,
    /// The start of what was printed since the last order.
    output: Arc<Mutex<Vec<u8>>>,
    stop: CancellationToken,
    _stops_when_dropped: DropGuard,
    /// How long the runner took to load. It is added to the time of each run, since a later run whose
    /// limit comes from that time may have to start a runner of its own.
    pub loading: Duration,
    /// Whether each run starts with a copy of the runner's memory.
    pub forks: bool,
}

impl LoadedRunner {
    /// Waits until the runner is loaded. One that cannot stay runs its tests once, and is gone.
    pub async fn start(
        process: Process,
        pipes: Pipes,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<Reply, String> {
        let (started, stop) = (Instant::now(), CancellationToken::new());
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let (printed, stopped) = (Arc::clone(&output), stop.clone());
        let keep = move |bytes: &[u8]| {
            let mut printed = printed.lock();
            let room = OBSERVED_BYTES.saturating_sub(printed.len());
            printed.extend_from_slice(&bytes[..room.min(bytes.len())]);
        };
        let process =
            tokio::spawn(
                async move { process.finish(std::future::pending(), &stopped, keep).await },
            );
        let _stops_when_dropped = stop.clone().drop_guard();
        let (loading, forks) = (Duration::ZERO, true);
        let runner = Self { pipes, process, output, stop, _stops_when_dropped, loading, forks };
        Ok(match runner.ask(&[], time, cancel).await? {
            Reply::Waiting(runner, byte) => Reply::Waiting(
                Self { loading: started.elapsed(), forks: byte == 0, ..runner },
                byte,
            ),
            gone => gone,
        })
    }

    /// Runs the tests once. The runner comes back unless it has gone.
    pub async fn run(
        self,
        order: &Order,
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<(Ended, Option<Self>), String> {
        let line = serde_json::to_string(order).map_err(|error| error.to_string())? + "\n";
        let printed = Arc::clone(&self.output);
        printed.lock().clear();
        let (exit, passed_limit, runner) = match self.ask(line.as_bytes(), time, cancel).await? {
            Reply::Waiting(runner, code) => (Exit::Code(code.into()), None, Some(runner)),
            Reply::Gone(ended) => (ended.exit, ended.passed_limit, None),
        };
        let output = std::mem::take(&mut *printed.lock());
        Ok((Ended { exit, output_bytes: output.len() as u64, output, passed_limit }, runner))
    }

    /// Returns once every process of the runner has gone.
    pub async fn end(self) {
        self.stop.cancel();
        _ = self.process.await;
    }

    async fn ask(
        mut self,
        message: &[u8],
        time: Duration,
        cancel: &CancellationToken,
    ) -> Result<Reply, String> {
        let Pipes { orders, replies } = &mut self.pipes;
        let reply = async {
            orders.write_all(message).await?;
            replies.read_u8().await
        };
        let exit = tokio::select! {
            ended = &mut self.process => {
                return Ok(Reply::Gone(ended.map_err(|error| error.to_string())??));
            }
            Ok(byte) = reply => return Ok(Reply::Waiting(self, byte)),
            () = cancel.cancelled() => Exit::Cancelled,
            () = tokio::time::sleep(time) => Exit::Timeout,
        };
        self.stop.cancel();
        let ended = self.process.await.map_err(|error| error.to_string())??;
        Ok(Reply::Gone(Ended { exit, ..ended }))
    }
}
