sources:
  - name: shop
    schema: main
    tables:
      - name: sales

models:
  - name: pairs
    description: Pairs of products
    config:
      persist_docs: {relation: true, columns: true}
    columns:
      - name: label
        description: Both products
        data_tests: [unique, not_null]
