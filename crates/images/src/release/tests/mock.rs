//! A registry on loopback that can be told to misbehave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Body;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::oci::documents::{CONFIG, Descriptor, LAYER, MANIFEST};
use crate::registry::Reference;

#[derive(Default)]
pub struct State {
    /// By tag or digest, for every repository.
    pub content: HashMap<String, Vec<u8>>,
    /// What the next requests get in place of an answer, last first. 0 is no fault, and 200 breaks off.
    pub faults: Vec<u16>,
    pub requests: usize,
}

pub struct Mock {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub async fn start() -> Self {
        #[expect(deprecated, reason = "the same provider as the binary's")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = Arc::clone(&mock.state);
        let router = Router::new().fallback(async move |uri: Uri| state.lock().unwrap().answer(uri.path()));
        tokio::spawn(async { axum::serve(listener, router).await });
        mock
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn name(&self, version: &str) -> Reference {
        format!("{}/release{version}", self.address).parse().unwrap()
    }

    pub fn put(&self, media_type: &str, bytes: &[u8]) -> Descriptor {
        let descriptor = Descriptor::of(media_type, bytes);
        self.state().content.insert(descriptor.digest.to_string(), bytes.into());
        descriptor
    }

    /// Stores a manifest or an index under the tag `1` too.
    pub fn tag(&self, document: &Value) -> Descriptor {
        self.state().content.insert("1".into(), document.to_string().into());
        self.put(MANIFEST, document.to_string().as_bytes())
    }

    pub fn image(&self, labels: Value, layers: &[&[u8]]) -> Descriptor {
        let config = self.put(CONFIG, json!({"config": {"Labels": labels}}).to_string().as_bytes());
        self.tag(&json!({"config": config, "layers": Vec::from_iter(layers.iter().map(|it| self.put(LAYER, it)))}))
    }
}

impl State {
    fn answer(&mut self, path: &str) -> Response {
        if path == "/v2/" {
            return StatusCode::OK.into_response();
        }
        self.requests += 1;
        match (self.faults.pop(), self.content.get(path.rsplit('/').next().unwrap())) {
            (Some(200), _) => {
                let chunks = [Ok("half"), Err(std::io::Error::other("gone"))];
                Body::from_stream(futures::stream::iter(chunks)).into_response()
            }
            (None | Some(0), Some(bytes)) => bytes.clone().into_response(),
            (status, _) => StatusCode::from_u16(status.unwrap_or(404)).unwrap().into_response(),
        }
    }
}
