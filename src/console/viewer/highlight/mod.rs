//! Works out syntax colours on one background thread. A draw never waits for them.

mod long_line;
mod parser;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use parking_lot::{Mutex, MutexGuard};

use super::Wake;
use super::model::Source;
use crate::console::theme::Role;

/// Lines that are coloured, cached and asked for together.
const CHUNK: usize = 32;

/// The roles in a line, each with the byte that it ends at.
pub type Spans = Arc<[(usize, Option<Role>)]>;

/// A source's id, and the index of a chunk in it.
type Key = (u64, usize);

#[derive(Clone)]
struct Want {
    source: Arc<Source>,
    chunk: usize,
}

impl Want {
    fn key(&self) -> Key {
        (self.source.id, self.chunk)
    }
}

struct Chunk {
    lines: Vec<Spans>,
    /// Parsed from the top of the file, and not from a guessed start nearby.
    exact: bool,
}

#[derive(Clone, Default)]
struct Cache(Arc<Mutex<HashMap<Key, Chunk>>>);

impl Cache {
    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Chunk>> {
        self.0.lock()
    }
}

/// The licences of the bundled syntax definitions that ask to be passed on, as Markdown.
pub fn acknowledgements() -> String {
    let mut text = String::from("# Syntax definitions\n\n");
    for licence in two_face::acknowledgement::listing().for_syntaxes() {
        licence.write_md(&mut text);
    }
    text
}

pub struct Highlighter {
    cache: Cache,
    wake: Wake,
    /// The thread starts with the first request, and ends when this is dropped.
    worker: Option<Sender<Vec<Want>>>,
    wanted: Vec<Want>,
    requested: Vec<Key>,
}

impl Highlighter {
    pub fn new(wake: Wake) -> Self {
        let cache = Cache::default();
        Self { cache, wake, worker: None, wanted: Vec::new(), requested: Vec::new() }
    }

    /// The colours of a line if they are ready. Either way it goes into the next request.
    pub fn spans(&mut self, source: &Arc<Source>, line: usize) -> Option<Spans> {
        let key = (source.id, line / CHUNK);
        if !self.wanted.iter().any(|want| want.key() == key) {
            self.wanted.push(Want { source: source.clone(), chunk: key.1 });
        }
        self.cache.lock().get(&key)?.lines.get(line % CHUNK).cloned()
    }

    /// Asks for the lines of the draw that just ended, in place of any earlier request.
    pub fn request(&mut self) {
        let wanted = std::mem::take(&mut self.wanted);
        if wanted.iter().map(Want::key).eq(self.requested.iter().copied()) {
            return;
        }
        self.requested = wanted.iter().map(Want::key).collect();
        let worker = self.worker.get_or_insert_with(|| {
            let (sender, requests) = channel();
            let (cache, wake) = (self.cache.clone(), self.wake.clone());
            let thread = std::thread::Builder::new().name("highlight".to_owned());
            // Without a thread, the code is only left uncoloured.
            _ = thread.spawn(move || worker::run(&requests, &cache, &wake));
            sender
        });
        _ = worker.send(wanted);
    }
}
