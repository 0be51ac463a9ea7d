objects! {
    /// Names a ConfigMap or Secret whose namespace the context gives.
    #[derive(Default)]
    pub struct NameReference {
        /// The object's name; empty for none.
        pub name: String,
        ..
    }
}
