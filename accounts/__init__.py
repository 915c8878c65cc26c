"""Keep the account lists that jobs share: their accounts, states, owners and secret columns."""
