//! The runtime and the HTTP clients, made on first use.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::resolver::{self, AuthData};
use genai::{ModelIden, ServiceTarget};
use tokio::runtime::{Builder, Handle};
use tokio_util::task::AbortOnDropHandle;

use super::{Failure, Interrupt, Trouble, flood};
use crate::config::Endpoint;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// It has a thread of its own, so that a dropped request closes its connection at once and the server stops writing.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread().enable_all().build().expect("the system can make an event queue");
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        handle
    });
    &RUNTIME
}

/// Waits for `reading`, unless the user interrupts it or the server floods.
pub fn read<T: Send + 'static>(
    interrupt: &Interrupt,
    reading: impl Future<Output = T> + Send + 'static,
) -> Result<T, Failure> {
    // On the connection's own thread it has to yield for more bytes. On this one, a quick server could keep it busy.
    let task = AbortOnDropHandle::new(runtime().spawn(flood::watch(reading)));
    let ended = interrupt.run(task).ok_or_else(Failure::interrupted)?;
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

pub fn client(endpoint: &Endpoint) -> Result<reqwest::Client, Failure> {
    static CLIENTS: [OnceLock<Result<reqwest::Client, String>>; 2] = [const { OnceLock::new() }; 2];
    let is_secure = endpoint.url.scheme() == "https";
    let client = CLIENTS[usize::from(is_secure)].get_or_init(|| {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares users a large C build")]
        let _already_installed = rustls::crypto::ring::default_provider().install_default();
        let builder = reqwest::Client::builder()
            .user_agent(concat!("shuvarie/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would send the conversation somewhere that the user did not choose.
            .redirect(reqwest::redirect::Policy::none());
        // Reading the system's certificates takes longer than a local server's first token.
        let builder = if is_secure { builder } else { builder.tls_certs_only([]) };
        builder.build().map_err(|error| super::failure::root_cause(&error))
    });
    client.clone().map_err(|cause| Failure::new(Trouble::Refused, format!("cannot set up HTTPS: {cause}")))
}

pub fn genai(endpoint: &Endpoint) -> Result<genai::Client, Failure> {
    let client = genai::Client::builder().with_reqwest(client(endpoint)?).build();
    client.map_err(|error| Failure::new(Trouble::Refused, error.to_string()))
}

/// Always whole, so that genai never guesses a provider from a name or looks for a key by itself.
pub fn target(endpoint: &Endpoint, adapter: AdapterKind, model: &str) -> ServiceTarget {
    ServiceTarget {
        endpoint: resolver::Endpoint::from_owned(endpoint.url.to_string()),
        auth: AuthData::from_single(endpoint.key.as_deref().unwrap_or("none")),
        model: ModelIden::new(adapter, model.to_owned()),
    }
}
