AllCops:
  NewCops: enable
  SuggestExtensions: false
  # The hooks are loaded into whichever Ruby a project uses.
  TargetRubyVersion: 2.5

# The hooks require no library, so they cannot use the names that `English` gives.
Style/SpecialGlobalVars:
  EnforcedStyle: use_perl_names
