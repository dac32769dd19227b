# Writes a name and the call's key to the ledger, and goes on while the file NAME.hang exists.
echo "$1 $COMPOSE_IDEMPOTENCY_KEY" >>ledger
while [ -e "$1.hang" ]; do sleep 0.05; done
