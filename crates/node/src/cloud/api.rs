//! The client of the instance API.

use std::path::Path;
use std::time::Duration;

use garboard_host::files;
use garboard_machines::cloud::{Access, BALANCERS, Balancer, Balancers, INSTANCES, Instance, Instances, Wish};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Client, Identity, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Error;

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Cloud {
    client: Client,
    url: String,
}

impl Cloud {
    pub fn open(config: &Path) -> Result<Self, Error> {
        let bytes = files::read(config, 1 << 20).map_err(|error| Error::Config(error.to_string()))?;
        // A library's message could quote the key.
        Self::from_json(&bytes).ok_or_else(|| {
            let wanted = "JSON with url, and with authority, certificate and key in PEM";
            Error::Config(format!("{} is not a cloud config; give {wanted}", config.display()))
        })
    }

    fn from_json(bytes: &[u8]) -> Option<Self> {
        let Access { url, authority, certificate, key } = serde_json::from_slice(bytes).ok()?;
        let client = Client::builder()
            .https_only(true)
            .no_proxy()
            .timeout(PATIENCE)
            .tls_certs_only([Certificate::from_pem(authority.as_bytes()).ok()?])
            .identity(Identity::from_pem([certificate, key].concat().as_bytes()).ok()?);
        Some(Self { client: client.build().ok()?, url })
    }

    pub async fn instances(&self) -> Result<Vec<Instance>, Error> {
        let Instances { instances } = read(send(self.client.get(format!("{}{INSTANCES}", self.url))).await?)?;
        Ok(instances)
    }

    pub async fn balancers(&self) -> Result<Balancers, Error> {
        read(send(self.client.get(format!("{}{BALANCERS}", self.url))).await?)
    }

    /// Gives the load balancer, or why the wish cannot be met.
    pub async fn ensure(&self, name: &str, wish: &Wish) -> Result<Result<Balancer, String>, Error> {
        let request = self.client.put(format!("{}{BALANCERS}/{name}", self.url));
        match send(request.header(CONTENT_TYPE, "application/json").body(json!(wish).to_string())).await? {
            (StatusCode::CONFLICT, cause) => Ok(Err(cause)),
            answer => read(answer).map(Ok),
        }
    }

    pub async fn release(&self, name: &str) -> Result<(), Error> {
        accepted(send(self.client.delete(format!("{}{BALANCERS}/{name}", self.url))).await?).map(drop)
    }
}

async fn send(request: RequestBuilder) -> Result<(StatusCode, String), Error> {
    let exchange = async {
        let response = request.send().await?;
        reqwest::Result::Ok((response.status(), response.text().await?))
    };
    exchange.await.map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source());
        Error::Cloud(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
    })
}

/// No failure means that something is absent, not even a 404: only a whole list says that.
fn accepted((status, body): (StatusCode, String)) -> Result<String, Error> {
    if status.is_success() { Ok(body) } else { Err(Error::Cloud(format!("{status}: {body}"))) }
}

fn read<T: DeserializeOwned>(answer: (StatusCode, String)) -> Result<T, Error> {
    serde_json::from_str(&accepted(answer)?).map_err(|error| Error::Cloud(format!("its answer is unreadable: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_failure_passes_for_an_empty_cloud() {
        let list = |code, body: &str| read::<Instances>((StatusCode::from_u16(code).unwrap(), body.into()));
        let empty = r#"{"instances": []}"#;
        assert_eq!(list(200, empty).unwrap().instances, []);
        assert!([list(404, empty), list(503, empty), list(200, "{}"), list(200, "")].iter().all(Result::is_err));
    }
}
