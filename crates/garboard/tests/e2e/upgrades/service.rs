//! A web server with an update graph and signatures.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};

#[derive(Default)]
struct State {
    /// A path without content fails.
    files: HashMap<String, Option<Vec<u8>>>,
    asked: Vec<String>,
}

pub struct Service {
    pub url: String,
    state: Arc<Mutex<State>>,
}

/// Serves `app` on loopback until the tests end, and gives its URL.
pub fn spawn(app: axum::Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await };
    std::thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve));
    url
}

impl Service {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let answer = async move |uri: Uri| {
            let mut state = shared.lock().unwrap();
            state.asked.push(uri.to_string());
            state.files.get(uri.path()).ok_or(StatusCode::NOT_FOUND)?.clone().ok_or(StatusCode::SERVICE_UNAVAILABLE)
        };
        Self { url: spawn(axum::Router::new().fallback(answer)), state }
    }

    pub fn serve(&self, path: &str, content: Option<Vec<u8>>) {
        self.state.lock().unwrap().files.insert(path.into(), content);
    }

    pub fn was_asked(&self, parts: &[&str]) -> bool {
        self.state.lock().unwrap().asked.iter().any(|uri| parts.iter().all(|part| uri.contains(part)))
    }
}
