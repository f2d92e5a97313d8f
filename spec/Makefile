QUINT := node_modules/.bin/quint
# Quint's default evaluator is a download; the TypeScript one ships with it.
BACKEND := --backend typescript

SEED ?= 1
TRACES ?= 550
STEPS ?= 50
OUT ?= traces

.PHONY: traces traces-locked traces-cleaner traces-unlocked traces-race

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

traces: traces-locked traces-cleaner traces-race

traces-locked traces-cleaner traces-unlocked: traces-%: node_modules/.package-lock.json
	mkdir -p $(OUT) && rm -f $(OUT)/$*_*.itf.json
	$(QUINT) run listener.qnt $(BACKEND) --main listener_$* --step sample --seed $(SEED) --verbosity 0 \
		--max-samples $(TRACES) --n-traces $(TRACES) --max-steps $(STEPS) --out-itf '$(OUT)/$*_{seq}.itf.json'

traces-race: node_modules/.package-lock.json
	mkdir -p $(OUT)
	$(QUINT) test listener.qnt $(BACKEND) --main listener_unlocked --max-samples 1 --out-itf '$(OUT)/{test}.itf.json'
