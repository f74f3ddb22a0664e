//! `vault poll`, once or with `--watch`.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::config::Reading;
use super::{Printer, runtime};
use crate::approval::bridge;
use crate::approval::vault::{Note, Poll, Setup, Vault};
use crate::cli::{Code, Failure, Outcome};
use crate::util::message;
use crate::util::text::visible;

/// The pause between the polls of `--watch`.
const PAUSE: Duration = Duration::from_secs(1);

/// The flag that SIGINT and SIGTERM set. The first signal lets a handler finish, so that its outcome
/// is known. The second does not.
fn stop_on_signal() -> Result<Arc<AtomicBool>, Failure> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&stop))
            .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&stop)))
            .wrap_err("cannot catch signals")?;
    }
    Ok(stop)
}

pub(super) fn poll(setup: Setup, printer: &Printer) -> Outcome {
    let tell = |note| printer.print(&note);
    Vault::create(&setup.dir)?;
    let mut vault = Vault::open(setup, &tell)?;
    let (runtime, stop) = (runtime()?, stop_on_signal()?);
    let mut poll = Poll::new(&mut vault, runtime.handle(), &stop);
    poll.with_chat()?;
    printer.output.json(&json!({ "type": "vault_polled" }));
    if !poll.decorated.is_empty() {
        return Err(poll.decorated.join("\n").into());
    }
    Ok(if poll.troubled { Code::No } else { Code::Success })
}

/// Polls until a signal comes, and starts again from the config whenever that changes.
pub(super) fn watch(first: Setup, read_config: &dyn Fn() -> Reading, printer: &Printer) -> Outcome {
    let (runtime, stop) = (runtime()?, stop_on_signal()?);
    let watch = Watch { runtime: runtime.handle(), stop: &stop, read_config, printer };
    watch.until_config_changes(&first)?;
    while !stop.load(SeqCst) {
        // A config must read the same twice, a pause apart, since an editor may be halfway through
        // saving it. Nothing fires while it cannot be read.
        let reading = read_config();
        std::thread::sleep(PAUSE);
        if let Err(problem) = reading.and_then(|(setup, _)| watch.until_config_changes(&setup)) {
            let message = format!("the vault waits until this is mended: {problem:#}");
            printer.print(&Note::Warning { message });
            printer.next_poll();
        }
    }
    Ok(Code::Success)
}

struct Watch<'a> {
    runtime: &'a Handle,
    stop: &'a AtomicBool,
    read_config: &'a dyn Fn() -> Reading,
    printer: &'a Printer,
}

impl Watch<'_> {
    /// Polls and serves chat for as long as `setup` is what the config says. An error means that
    /// the vault could not be opened.
    fn until_config_changes(&self, setup: &Setup) -> Result<()> {
        let Self { runtime, stop, read_config, printer } = *self;
        let warn = |message| printer.print(&Note::Warning { message });
        let has_changed = Cell::new(false);
        let is_current = || {
            let same = read_config().ok().filter(|(now, _)| now == setup);
            has_changed.set(has_changed.get() || same.is_none());
            same.and_then(|(_, warning)| warning).into_iter().for_each(warn);
            !has_changed.get()
        };
        if !is_current() {
            return Ok(());
        }
        let tell = |note| printer.print(&note);
        Vault::create(&setup.dir)?;
        let mut vault = Vault::open(setup.clone(), &tell)?;
        vault.register_for_chat()?;
        vault.adopt_requests()?;
        let (done, output) = (CancellationToken::new(), printer.output);
        let notice = move |_, message: &str| output.aside(&visible(message));
        std::thread::scope(|scope| {
            let _ends_chat = done.drop_guard_ref();
            scope.spawn(|| runtime.block_on(bridge::serve(&setup.link, &done, &notice)));
            while !stop.load(SeqCst) && !has_changed.get() {
                // A poll that was run by hand, without the token, may have registered no room.
                vault.register_for_chat().map_err(message).unwrap_or_else(warn);
                let worked = Poll::new(&mut vault, runtime, stop).only_while(&is_current).work();
                worked.err().map(message).into_iter().for_each(warn);
                printer.next_poll();
                if !has_changed.get() {
                    std::thread::sleep(PAUSE);
                }
            }
        });
        Ok(())
    }
}
