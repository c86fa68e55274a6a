from django.contrib import admin
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from graphene_django.views import GraphQLView as GrapheneView
from strawberry.django.views import GraphQLView as StrawberryView

from . import graphene_schema, strawberry_schema

urlpatterns = [
    path("admin/", admin.site.urls),
    path("graphene/", csrf_exempt(GrapheneView.as_view(schema=graphene_schema.schema))),
    path("strawberry/", csrf_exempt(StrawberryView.as_view(schema=strawberry_schema.schema))),
]
