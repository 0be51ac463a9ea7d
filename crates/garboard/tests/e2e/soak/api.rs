//! Requests as the administrator, at a hundredth of the cost of `oc`.

use std::time::Duration;

use axum::http::{Method, Request};
use garboard_cluster::{ApiError, Client};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::harness::Cluster;

pub type Answer = Result<Value, ApiError>;

pub struct Api {
    pub runtime: Runtime,
    pub client: Client,
}

impl Api {
    pub fn of(cluster: &Cluster) -> Self {
        #[expect(deprecated, reason = "the same provider as the binary's")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { client: runtime.block_on(garboard_cluster::connect(&cluster.file("auth/kubeconfig"))).unwrap(), runtime }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(Method::GET, path, None)
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>, ApiError> {
        Ok(self.get(path)?["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    pub fn create(&self, path: &str, object: &Value) -> Answer {
        self.send(Method::POST, path, Some(object))
    }

    pub fn patch(&self, path: &str, patch: &Value) -> Answer {
        self.send(Method::PATCH, path, Some(patch))
    }

    pub fn delete(&self, path: &str) -> Answer {
        self.send(Method::DELETE, path, None)
    }

    fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Answer {
        let media_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header("content-type", media_type);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes()).unwrap();
        let answer = async { tokio::time::timeout(Duration::from_secs(5), self.client.request(request)).await };
        Ok(self.runtime.block_on(answer)??)
    }
}
