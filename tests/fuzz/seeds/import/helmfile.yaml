releases:
  - name: postgres
    namespace: data
    condition: db.enabled
  - name: shop
    namespace: shop
    needs: [data/postgres]
