//! A client that outlasts its certificate. The kubelet renews that, and a client reads it only once.

use std::path::Path;
use std::sync::{Arc, Mutex};

use garboard_cluster::{Client, ConnectError, connect};
use tower::{BoxError, service_fn};

use crate::queue::lock;

/// Reads `kubeconfig` and its files again after a request that was not answered, or not authenticated.
pub(super) async fn renewing(kubeconfig: &Path) -> Result<Client, ConnectError> {
    let shared = Arc::new((kubeconfig.to_owned(), Mutex::new(Some(connect(kubeconfig).await?))));
    let send = move |request| {
        let shared = shared.clone();
        async move {
            let (kubeconfig, working) = &*shared;
            let known = lock(working).clone();
            let client = match known {
                Some(client) => client,
                None => connect(kubeconfig).await?,
            };
            let response = client.send(request).await;
            *lock(working) = response.as_ref().is_ok_and(|response| response.status() != 401).then_some(client);
            Ok::<_, BoxError>(response?)
        }
    };
    Ok(Client::new(service_fn(send), "default"))
}
