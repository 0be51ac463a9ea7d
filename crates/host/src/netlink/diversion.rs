//! A routing table that one rule puts before the main one, so that all its routes come and go at once.

use std::collections::BTreeSet;
use std::io;
use std::net::Ipv4Addr;

use futures::TryStreamExt;
use ipnet::Ipv4Net;
use rtnetlink::RouteMessageBuilder;
use rtnetlink::packet_route::AddressFamily;
use rtnetlink::packet_route::address::AddressAttribute;
use rtnetlink::packet_route::route::{RouteAddress, RouteAttribute, RouteScope, RouteType};
use rtnetlink::packet_route::rule::{RuleAction, RuleAttribute, RuleFlags, RuleMessage};
use rustix::io::Errno;

use super::{Netlink, link, plain, route};

/// A table and its rule.
#[derive(Clone, Copy, Debug)]
pub struct Diversion {
    /// The table's number, above 255.
    pub table: u32,
    /// The rule's place.
    pub priority: u32,
    /// Packets with this bit in their mark are not diverted.
    pub exempt_mark: u32,
}

impl Diversion {
    fn rule(self) -> RuleMessage {
        let mut rule = RuleMessage::default();
        (rule.header.family, rule.header.action) = (AddressFamily::Inet, RuleAction::ToTable);
        rule.header.flags = RuleFlags::Invert;
        rule.attributes = vec![
            RuleAttribute::Table(self.table),
            RuleAttribute::Priority(self.priority),
            RuleAttribute::FwMark(self.exempt_mark),
            RuleAttribute::FwMask(self.exempt_mark),
        ];
        rule
    }
}

/// Whether it was done. That it failed with `needless` is no error.
fn unless(needless: Errno, outcome: Result<(), rtnetlink::Error>) -> io::Result<bool> {
    match outcome.map_err(plain) {
        Err(error) if Errno::from_io_error(&error) == Some(needless) => Ok(false),
        other => other.map(|()| true),
    }
}

impl Netlink {
    /// Sends what is for `networks`, and nothing else, into the link `name`. Should that go, they are unreachable.
    pub async fn divert(
        &self,
        diversion: Diversion,
        networks: &BTreeSet<Ipv4Net>,
        name: &str,
        source: Ipv4Addr,
    ) -> io::Result<()> {
        let index = self.index(name).await?;
        for network in networks {
            let start = || route(*network).table_id(diversion.table);
            let fallback = start().kind(RouteType::Unreachable).priority(1);
            for route in [start().output_interface(index).scope(RouteScope::Link).pref_source(source), fallback] {
                unless(Errno::EXIST, self.0.route().add(route.build()).execute().await)?;
            }
        }
        let mut request = self.0.rule().add();
        *request.message_mut() = diversion.rule();
        unless(Errno::EXIST, request.execute().await)?;
        self.prune(diversion.table, networks).await
    }

    /// Undoes [`Self::divert`]. Returns whether anything was being diverted.
    pub async fn end_diversion(&self, diversion: Diversion) -> io::Result<bool> {
        let was_there = unless(Errno::NOENT, self.0.rule().del(diversion.rule()).execute().await)?;
        self.prune(diversion.table, &BTreeSet::new()).await.map(|()| was_there)
    }

    async fn prune(&self, table: u32, kept: &BTreeSet<Ipv4Net>) -> io::Result<()> {
        let routes = self.0.route().get(RouteMessageBuilder::<Ipv4Addr>::new().build()).execute();
        for route in routes.try_collect::<Vec<_>>().await.map_err(plain)? {
            let is_kept = route.attributes.iter().any(|attribute| match attribute {
                RouteAttribute::Destination(RouteAddress::Inet(address)) => {
                    Ipv4Net::new(*address, route.header.destination_prefix_length).is_ok_and(|to| kept.contains(&to))
                }
                _ => false,
            });
            if !is_kept && route.attributes.contains(&RouteAttribute::Table(table)) {
                unless(Errno::SRCH, self.0.route().del(route).execute().await)?;
            }
        }
        Ok(())
    }

    /// Lets so many packets wait to leave by a link.
    pub async fn lengthen_queue(&self, name: &str, packets: u32) -> io::Result<()> {
        self.set(link(name).txqueuelen(packets)).await
    }

    /// The name of the link that has `address`.
    pub async fn link_with(&self, address: Ipv4Addr) -> io::Result<String> {
        let found = self.0.address().get().set_address_filter(address.into()).execute();
        let found = found.try_collect::<Vec<_>>().await.map_err(plain)?;
        let name = found.into_iter().flat_map(|it| it.attributes).find_map(|attribute| match attribute {
            AddressAttribute::Label(label) => label.split(':').next().map(String::from),
            _ => None,
        });
        name.ok_or_else(|| io::Error::other(format!("no link has the address {address}")))
    }
}
