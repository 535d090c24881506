//! The path of a torch module, such as `encoder.layers.0`.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Module {
    /// Empty for the root.
    path: String,
}

impl Module {
    pub fn new(path: &str) -> Self {
        Self {
            path: path.to_owned(),
        }
    }

    /// The module of the tensor `name`, if that is a module's `parameter`.
    pub fn of_parameter(name: &str, parameter: &str) -> Option<Self> {
        let (path, last_part) = name.rsplit_once('.').unwrap_or(("", name));
        (last_part == parameter).then(|| Self::new(path))
    }

    /// What the name of each of its tensors starts with.
    pub fn prefix(&self) -> String {
        match self.path.as_str() {
            "" => String::new(),
            path => format!("{path}."),
        }
    }

    pub fn weight_name(&self) -> String {
        format!("{}weight", self.prefix())
    }

    /// The names along its path, from the outermost.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.path.split_terminator('.')
    }
}
