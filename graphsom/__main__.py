from graphsom.cli import main

main()
