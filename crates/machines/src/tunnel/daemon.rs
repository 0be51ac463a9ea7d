//! strongSwan's settings and connections.

use serde_json::{Value, json};

use super::{DECRYPTED_MARK, ENCRYPT_MARK, Engine, MARKS, OUTER_MARK, PORT, ROUTING_TABLE, networks};
use crate::ipsec::wanted::{Member, Mesh};

/// The daemon's control socket, in its working folder.
pub const SOCKET: &str = "charon.vici";
/// The name of each connection's one child.
pub const CHILD: &str = "pods";

/// What a node proves itself with, and whom it trusts, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    /// Its private key.
    pub key: String,
    /// Its certificate.
    pub certificate: String,
    /// The signer's certificates.
    pub authorities: Vec<String>,
}

/// `strongswan.conf`. It is the same for every node and phase, so the daemon never has to be restarted.
pub fn settings(engine: Engine) -> String {
    let userland = if engine == Engine::Userland { "kernel-libipsec " } else { "" };
    let (unused_port, unused_table) = (PORT + 1, ROUTING_TABLE + 1);
    format!(
        "charon-systemd {{
    load = random nonce openssl pem pkcs1 pkcs8 x509 pubkey kdf {userland}kernel-netlink socket-default vici
    port = {unused_port}
    port_nat_t = {PORT}
    # Some versions install routes regardless. Behind the main table, they are never used.
    install_routes = no
    routing_table = {unused_table}
    routing_table_prio = 40000
    close_ike_on_child_failure = yes
    # A peer is tried at least every 2 s, and given up after about 30 s.
    retransmit_timeout = 0.5
    retransmit_base = 1.5
    retransmit_limit = 2
    retransmit_tries = 15
    journal {{
        default = -1
    }}
    filelog {{
        stderr {{
            default = 1
            enc = 0
            net = 0
            time_format = %FT%T
        }}
    }}
    plugins {{
        vici {{
            socket = unix://{SOCKET}
        }}
        socket-default {{
            fwmark = {OUTER_MARK:#x}
            use_ipv6 = no
        }}
        kernel-libipsec {{
            allow_peer_ts = yes
        }}
        kernel-netlink {{
            roam_events = no
        }}
    }}
}}
"
    )
}

/// The connection to `peer`: its section of `swanctl.conf`, as the daemon takes it.
///
/// Loading it again with new credentials leaves standing tunnels alone.
pub fn connection(mesh: &Mesh, peer: &Member, credentials: &Credentials, engine: Engine) -> Value {
    let mut child = json!({
        "local_ts": networks(&mesh.own), "remote_ts": networks(peer),
        "esp_proposals": ["aes256gcm16-ecp256"], "rekey_time": "1h",
    });
    if engine == Engine::Kernel {
        // A policy without a mark would encrypt, and refuse clear packets, from the moment that its tunnel stood.
        let only = |mark: u32| json!(format!("{mark:#x}/{mark:#x}"));
        child["mark_out"] = only(ENCRYPT_MARK);
        child["mark_in"] = only(DECRYPTED_MARK);
        child["set_mark_in"] = only(DECRYPTED_MARK);
        child["set_mark_out"] = json!(format!("{OUTER_MARK:#x}/{MARKS:#x}"));
        // The default of 32 packets is soon overrun by a machine with many cores.
        child["replay_window"] = json!(1024);
    }
    let identity = |member: &Member| format!("fqdn:{}", member.name);
    json!({ &peer.name: {
        "version": 2,
        "local_addrs": [mesh.own.address], "local_port": PORT,
        "remote_addrs": [peer.address], "remote_port": PORT,
        "encap": mesh.encapsulates || engine == Engine::Userland,
        "mobike": false,
        // If both ends begin at once, each could drop the tunnel that the other keeps. Two do no harm.
        "unique": "never",
        "dpd_delay": "10s",
        "proposals": ["aes256gcm16-prfsha256-ecp256"],
        "local": { "auth": "pubkey", "id": identity(&mesh.own), "certs": [credentials.certificate] },
        "remote": { "auth": "pubkey", "id": identity(peer), "cacerts": credentials.authorities },
        "children": { CHILD: child },
    }})
}
