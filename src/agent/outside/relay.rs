//! Serves the host's tools over MCP. An agent starts its MCP servers itself, inside the sandbox, so
//! what it starts is this binary as a relay to the host.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::path::Path;
use std::process::ExitCode;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use super::OutsideAgentHost;
use super::launch::Listeners;
use super::session::{MOST_CONNECTIONS, Session};
use crate::agent::mcp::{self, Toolbox};
use crate::llm::ToolSpec;
use crate::util::{http, text};

/// The hidden first argument that makes this binary a relay.
pub const ARGUMENT: &str = "--mcp-relay";
/// Agents make it part of each tool's name.
pub const SERVER: &str = "desk";
const TOKEN: &str = "PATCH_DESK_RELAY";

/// The relay as ACP describes an MCP server.
pub fn server(binary: &Path, port: u16, token: &str) -> Value {
    json!({
        "name": SERVER,
        "command": text::path_to_text(binary),
        "args": [ARGUMENT, port.to_string()],
        "env": [{"name": TOKEN, "value": token}],
    })
}

/// Joins standard input and output to the host's port.
pub fn relay(port: &OsStr) -> ExitCode {
    let carry = || {
        let port: u16 = port.to_string_lossy().parse().map_err(io::Error::other)?;
        let mut host = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        host.set_nodelay(true)?;
        host.write_all(std::env::var(TOKEN).map_err(io::Error::other)?.as_bytes())?;
        let mut up = host.try_clone()?;
        std::thread::spawn(move || {
            _ = pass(&mut io::stdin(), &mut up);
            up.shutdown(Shutdown::Write)
        });
        pass(&mut host, &mut io::stdout())
    };
    let Err(error) = carry() else { return ExitCode::SUCCESS };
    _ = writeln!(io::stderr(), "patch-desk: the relay to the host failed: {error}");
    ExitCode::FAILURE
}

/// `io::copy` would splice, which holds a pipe's lock while it waits and so blocks the reader.
fn pass(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut chunk = vec![0; 1 << 16];
    loop {
        match from.read(&mut chunk)? {
            0 => return Ok(()),
            length => to.write_all(&chunk[..length]).and_then(|()| to.flush())?,
        }
    }
}

pub async fn serve(session: &Session<'_, impl OutsideAgentHost>, listeners: &Listeners) {
    http::each_connection(&listeners.tools, MOST_CONNECTIONS, |mut stream| async move {
        let mut given = vec![0; listeners.token.len()];
        stream.read_exact(&mut given).await?;
        if given != listeners.token.as_bytes() {
            return Ok(());
        }
        let (input, output) = stream.split();
        mcp::serve(session, input, output).await
    })
    .await
}

impl<K: OutsideAgentHost> Toolbox for Session<'_, K> {
    fn list(&self) -> Vec<ToolSpec> {
        self.has_tools.cancel();
        self.tools.to_vec()
    }

    async fn call(
        &self,
        name: String,
        arguments: Value,
        cancel: CancellationToken,
    ) -> Result<String, String> {
        let reply = self.make_call(None, &name, arguments, &cancel).await;
        if reply.ok { Ok(reply.output) } else { Err(reply.output) }
    }
}
